test: app
	./app

app: app.cu
	nvcc app.cu -o app
