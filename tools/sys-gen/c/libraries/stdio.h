/* One function takes a `FILE *`. */
typedef void FILE;
