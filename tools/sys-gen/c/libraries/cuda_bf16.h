/* The libraries' headers need only the name of this type. */
typedef struct __nv_bfloat16 {
  unsigned short x;
} __nv_bfloat16;
