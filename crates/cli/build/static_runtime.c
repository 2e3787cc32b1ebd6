// NVIDIA's static runtime works only over NVIDIA's driver. So as each program or library loads, the public functions of
// any copy in it are made to jump to anywarp's runtime. They are found by name, in the file's symbol table.
//
// The start-up code that compilers link into every file calls `__gmon_start__`, where there is one, before the file's
// constructors. LD_AUDIT would tell of each file too, but it changes how the loader treats every process: libraries with
// much thread-local storage no longer load, and before glibc 2.35 every call between libraries is slower.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "patch.h"

// In libraries.c. Whether the object is one of NVIDIA's libraries, which it has then dealt with.
bool replace_library(const Object *object);

// Stands for a function that a later release of CUDA added.
static int unimplemented(const char *name) {
  enum { cudaErrorNotSupported = 801 };
  if (!is_quiet()) dprintf(2, "anywarp: `%s` is not implemented, so it returns cudaErrorNotSupported\n", name);
  return cudaErrorNotSupported;
}

// How many bytes of the object are mapped from here on.
static size_t room_at(const Object *object, const void *start) {
  ElfW(Addr) address = (ElfW(Addr))start - object->dlpi_addr;
  const ElfW(Phdr) *segment = segment_with(object, address, 1);
  return segment ? segment->p_vaddr + segment->p_memsz - address : 0;
}

// Every static runtime imports `dlvsym`, and almost nothing else does. So few files are ever opened.
static bool imports_dlvsym(const Object *object) {
  const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
  const char *names = dynamic_table(object, DT_STRTAB);
  const uint32_t *hash = dynamic_table(object, DT_GNU_HASH) ?: dynamic_table(object, DT_HASH);
  if (!symbols || !names || !hash) return false;
  // The second word of either table counts enough symbols to include the imports. But GNU ld writes 1 there if the file
  // exports nothing, and then the symbols end where their names begin.
  size_t size = hash[1] > 1 ? hash[1] * sizeof *symbols : (size_t)(names - (const char *)symbols);
  size_t count = MIN(size, room_at(object, symbols)) / sizeof *symbols, names_size = room_at(object, names);
  for (const ElfW(Sym) *symbol = symbols; symbol < symbols + count; symbol++)
    if (symbol->st_shndx == SHN_UNDEF && symbol->st_name + sizeof "dlvsym" <= names_size &&
        memcmp(names + symbol->st_name, "dlvsym", sizeof "dlvsym") == 0)
      return true;
  return false;
}

// A mapped file, in which only the loaded segments are known to make sense.
struct File {
  const Byte *bytes;
  size_t size;
};

static const void *part(struct File file, size_t offset, size_t size) {
  return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static bool part_equals(struct File file, size_t offset, const void *bytes, size_t size) {
  return part(file, offset, size) && memcmp(file.bytes + offset, bytes, size) == 0;
}

// A path may lead to another file by now. The notes hold the build's hash.
static bool is_file_of(struct File file, const Object *object) {
  const ElfW(Ehdr) *header = part(file, 0, sizeof *header);
  bool same = header && part_equals(file, header->e_phoff, object->dlpi_phdr, object->dlpi_phnum * sizeof(ElfW(Phdr)));
  EACH_SEGMENT(segment, object)
    if (same && segment->p_type == PT_NOTE && segment_with(object, segment->p_vaddr, segment->p_filesz))
      same = part_equals(file, segment->p_offset, (void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz);
  return same;
}

struct Function {
  const char *name;
  Byte *code;
  size_t size;
  const void *ours;
};

static bool is_named_as_public(const char *name) {
  if (name[0] == '_' && name[1] == '_') name += 2;
  return strncmp(name, "cuda", 4) == 0 && name[4] >= 'A' && name[4] <= 'Z' && !strchr(name, '.');
}

// Lists the functions that are named as the runtime's are, and hidden as they are. A library that exports such names is
// a shared runtime, or a tool that wraps one. The caller frees the list.
static size_t find_functions(struct File file, const Object *object, struct Function **list) {
  const ElfW(Ehdr) *header = (const void *)file.bytes;
  const ElfW(Shdr) *sections = part(file, header->e_shoff, header->e_shnum * sizeof *sections);
  size_t count = 0, room = 0;
  for (size_t index = 0; sections && index < header->e_shnum; index++) {
    const ElfW(Shdr) *table = &sections[index];
    if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum) continue;
    size_t names_size = sections[table->sh_link].sh_size;
    const char *names = part(file, sections[table->sh_link].sh_offset, names_size);
    const ElfW(Sym) *symbols = part(file, table->sh_offset, table->sh_size);
    if (!symbols || !names || !names_size || names[names_size - 1]) continue;
    for (const ElfW(Sym) *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbols; symbol++) {
      bool is_hidden = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL || ELF64_ST_VISIBILITY(symbol->st_other) == STV_HIDDEN;
      if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !is_hidden || symbol->st_name >= names_size) continue;
      const char *name = names + symbol->st_name;
      const ElfW(Phdr) *segment = is_named_as_public(name) ? segment_with(object, symbol->st_value, symbol->st_size) : NULL;
      if (!segment || !(segment->p_flags & PF_X)) continue;
      if (count == room) {
        struct Function *grown = reallocarray(*list, room += 512, sizeof **list);
        if (!grown) return 0;
        *list = grown;
      }
      (*list)[count++] = (struct Function){name, (Byte *)(object->dlpi_addr + symbol->st_value), symbol->st_size, NULL};
    }
  }
  return count;
}

static size_t count_named(const struct Function *functions, size_t count, const char *name) {
  size_t found = 0;
  for (size_t i = 0; i < count; i++) found += strcmp(functions[i].name, name) == 0;
  return found;
}

// The symbol version of the runtime to jump to. Null unless every copy in the file is of CUDA 12, or every one of CUDA 13.
static const char *runtime_for(const struct Function *functions, size_t count) {
  size_t copies = count_named(functions, count, "__cudaRegisterFatBinary");
  // CUDA 12 was the first to have both of these, and 13 dropped the second.
  size_t recent = count_named(functions, count, "__cudaLaunchKernel");
  size_t of_12 = count_named(functions, count, "cudaGetDeviceProperties_v2");
  if (!copies || recent != copies) return NULL;
  return of_12 == copies ? "libcudart.so.12" : of_12 == 0 ? "libcudart.so.13" : NULL;
}

// Only bytes that a function's symbol covers are written. One that is too short for a far jump gets a near one, to a
// far one in the rest of the longest.
static void write_jumps(struct Function *functions, size_t count, const char *runtime) {
  const struct Function *longest = NULL;
  Byte *first = NULL, *last = NULL;
  for (struct Function *it = functions; it < functions + count; it++) {
    if (!(it->ours = dlvsym(RTLD_DEFAULT, it->name, runtime))) continue;
    if (!longest || it->size > longest->size) longest = it;
    if (!first || it->code < first) first = it->code;
    if (it->code > last) last = it->code;
  }
  // The program must not find the error of a look-up that was not its own.
  dlerror();
  if (!longest) return;
  bool is_one_copy = count_named(functions, count, "__cudaRegisterFatBinary") == 1;
  size_t used = FAR_JUMP;
  for (const struct Function *it = functions; it < functions + count; it++) {
    if (it->ours && it->size >= FAR_JUMP) {
      far_jump(it->code, it->ours);
    } else if (it->ours && it->size >= NEAR_JUMP && used + FAR_JUMP <= longest->size) {
      far_jump(longest->code + used, it->ours);
      near_jump(it->code, longest->code + used);
      used += FAR_JUMP;
    } else if (is_one_copy && first < it->code && it->code < last && it->size > PASS_TEXT + FAR_JUMP + strlen(it->name)) {
      // A function that we lack is the runtime's only if it lies among the others. The program may have such names too.
      pass_text(it->code, (Byte *)strcpy((char *)it->code + PASS_TEXT + FAR_JUMP, it->name));
      far_jump(it->code + PASS_TEXT, unimplemented);
    }
  }
  __builtin___clear_cache((char *)first, (char *)last + longest->size);
}

// Returns whether `path` is the object's file. A runtime that is left alone is explained by the driver, if it is used.
static bool redirect_by_file(const Object *object, const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  struct File file = {.size = lseek(descriptor, 0, SEEK_END)};
  file.bytes = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (file.bytes == MAP_FAILED) return false;

  bool is_its_file = is_file_of(file, object);
  struct Function *functions = NULL;
  size_t count = is_its_file ? find_functions(file, object, &functions) : 0;
  const char *runtime = runtime_for(functions, count);
  if (runtime) {
    // The code stays executable, since another thread may be running in the same pages.
    if (protect(object, PROT_WRITE))
      write_jumps(functions, count, runtime);
    else if (!is_quiet())
      dprintf(2, "anywarp: cannot redirect the static CUDA runtime in %s, since its code may not be written: %m\n", path);
    protect(object, 0);
  }
  free(functions);
  munmap((void *)file.bytes, file.size);
  return is_its_file;
}

static void redirect(const void *address) {
  struct Search search = {address, {0}, 0};
  if (!anywarpGetInterface || !dl_iterate_phdr(is_sought, &search)) return;
  bool is_program = search.passed == 0;
  bool is_hook = room_at(&search.found, redirect) > 0;
  if (is_program != !address || is_hook) return;
  int error = errno;
  bool may_have_runtime = !replace_library(&search.found) && imports_dlvsym(&search.found);
  // A program that was started by naming the dynamic loader is not the process's executable.
  if (may_have_runtime && !redirect_by_file(&search.found, is_program ? "/proc/self/exe" : search.found.dlpi_name) && is_program)
    redirect_by_file(&search.found, program_invocation_name);
  errno = error;
}

__attribute__((visibility("default"))) void __gmon_start__(void) { redirect(__builtin_return_address(0)); }

// Some linkers leave that call out of a program. Its constructors run after those of every library.
__attribute__((constructor)) static void redirect_program(void) { redirect(NULL); }
