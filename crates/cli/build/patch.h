// Finding a loaded program or library, and writing jumps over its functions.

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

// Null with `--device gpu`, where the driver is NVIDIA's.
extern void *anywarpGetInterface(void) __attribute__((weak, visibility("default")));

typedef struct dl_phdr_info Object;
typedef unsigned char Byte;

// Three pieces of code. The last makes the address of a text the first argument.
#if defined(__x86_64__)
enum { NEAR_JUMP = 5, FAR_JUMP = 14, PASS_TEXT = 7 };

static void put_relative(Byte *at, const char *opcode, size_t size, const Byte *to) {
  int32_t distance = to - (at + size);
  memcpy(mempcpy(at, opcode, size - 4), &distance, 4);
}
static void near_jump(Byte *at, const Byte *to) { put_relative(at, "\xe9", NEAR_JUMP, to); }
static void far_jump(Byte *at, const void *to) { memcpy(mempcpy(at, "\xff\x25\0\0\0\0", 6), &to, 8); }
static void pass_text(Byte *at, const Byte *text) { put_relative(at, "\x48\x8d\x3d", PASS_TEXT, text); }
#else
enum { NEAR_JUMP = 4, FAR_JUMP = 16, PASS_TEXT = 4 };

static Byte *put(Byte *at, uint32_t instruction) { return mempcpy(at, &instruction, 4); }
static void near_jump(Byte *at, const Byte *to) { put(at, 0x14000000 | ((to - at) / 4 & 0x3ffffff)); }
static void far_jump(Byte *at, const void *to) { memcpy(put(put(at, 0x58000050), 0xd61f0200), &to, 8); }
static void pass_text(Byte *at, const Byte *text) { put(at, 0x10000000 | (text - at) / 4 << 5); }
#endif

static bool is_quiet(void) {
  const char *quiet = getenv("ANYWARP_QUIET");
  return quiet && *quiet && strcmp(quiet, "0") != 0;
}

#define EACH_SEGMENT(segment, object) \
  for (const ElfW(Phdr) *segment = (object)->dlpi_phdr; segment < (object)->dlpi_phdr + (object)->dlpi_phnum; segment++)

static const ElfW(Phdr) *segment_with(const Object *object, ElfW(Addr) address, size_t size) {
  EACH_SEGMENT(segment, object) {
    ElfW(Addr) offset = address - segment->p_vaddr;
    if (segment->p_type == PT_LOAD && offset < segment->p_memsz && size <= segment->p_memsz - offset) return segment;
  }
  return NULL;
}

static const ElfW(Dyn) *dynamic_entry(const Object *object, ElfW(Sxword) tag) {
  EACH_SEGMENT(segment, object) {
    if (segment->p_type != PT_DYNAMIC) continue;
    for (const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + segment->p_vaddr); entry->d_tag != DT_NULL; entry++)
      if (entry->d_tag == tag) return entry;
  }
  return NULL;
}

static const void *dynamic_table(const Object *object, ElfW(Sxword) tag) {
  const ElfW(Dyn) *entry = dynamic_entry(object, tag);
  if (!entry) return NULL;
  // The loader has relocated the address unless the section is read-only.
  return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->dlpi_addr ? object->dlpi_addr : 0));
}

static bool protect(const Object *object, int extra) {
  bool done = true;
  EACH_SEGMENT(segment, object) {
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || segment->p_flags & PF_W) continue;
    ElfW(Addr) start = object->dlpi_addr + segment->p_vaddr, page = start & -getauxval(AT_PAGESZ);
    done &= mprotect((void *)page, start - page + segment->p_memsz, PROT_READ | PROT_EXEC | extra) == 0;
  }
  return done;
}

struct Search {
  // Null for the program.
  const void *address;
  Object found;
  int passed;
};

static int is_sought(Object *object, size_t size, void *data) {
  (void)size;
  struct Search *search = data;
  search->found = *object;
  if (!search->address || segment_with(object, (ElfW(Addr))search->address - object->dlpi_addr, 1)) return 1;
  search->passed++;
  return 0;
}
