/* The libraries' headers need only the name of this type. */
typedef struct __half {
  unsigned short x;
} __half;
