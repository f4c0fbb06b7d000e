#include "base/nccl_binding.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace narrowcast {
namespace {

/// glibc has already made the addresses among these absolute.
uintptr_t dynamic_entry(const link_map& library, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

uintptr_t page_of(uintptr_t address) { return address - address % getpagesize(); }

/// Whether the linker made this page read-only once it had filled it in.
bool is_sealed(uintptr_t page) {
  const auto covers = [](dl_phdr_info* object, size_t, void* wanted) {
    const auto page = reinterpret_cast<uintptr_t>(wanted);
    for (int i = 0; i < object->dlpi_phnum; ++i) {
      const Elf64_Phdr& segment = object->dlpi_phdr[i];
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      const bool holds = page_of(start) <= page && page < page_of(start + segment.p_memsz);
      if (segment.p_type == PT_GNU_RELRO && holds) return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(covers, reinterpret_cast<void*>(page)) != 0;
}

void store(uintptr_t slot, uintptr_t value) {
  if (*reinterpret_cast<uintptr_t*>(slot) == value) return;
  void* page = reinterpret_cast<void*>(page_of(slot));
  const bool was_sealed = is_sealed(page_of(slot));
  if (was_sealed && mprotect(page, sizeof value, PROT_READ | PROT_WRITE) != 0) {
    fail(NCAST_UNSUPPORTED, "real NCCL cannot be kept apart from the shim: ", std::strerror(errno));
  }
  *reinterpret_cast<uintptr_t*>(slot) = value;
  if (was_sealed) mprotect(page, sizeof value, PROT_READ);
}

bool is_own_function(const Elf64_Sym& symbol, const char* name) {
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
         (std::strncmp(name, "nccl", 4) == 0 || std::strncmp(name, "pnccl", 5) == 0);
}

/// `target_of` gives a symbol's new address, or 0 to leave it.
template <class TargetOf>
void relink(void* library, const TargetOf& target_of) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) fail(NCAST_UNSUPPORTED, dlerror());
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(dynamic_entry(*map, DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(dynamic_entry(*map, DT_STRTAB));
  if (symbols == nullptr || names == nullptr) return;
  for (const auto& [table, bytes] : {std::pair(DT_RELA, DT_RELASZ), {DT_JMPREL, DT_PLTRELSZ}}) {
    const auto* relocations = reinterpret_cast<const Elf64_Rela*>(dynamic_entry(*map, table));
    if (relocations == nullptr) continue;
    const size_t count = dynamic_entry(*map, bytes) / sizeof(Elf64_Rela);
    for (size_t i = 0; i < count; ++i) {
      const Elf64_Rela& relocation = relocations[i];
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      const uintptr_t target = target_of(symbol, names + symbol.st_name, map->l_addr);
      if (target != 0) store(map->l_addr + relocation.r_offset, target + relocation.r_addend);
    }
  }
}

}  // namespace

void bind_nccl_to_itself(void* library) {
  relink(library, [](const Elf64_Sym& symbol, const char* name, uintptr_t base) {
    return is_own_function(symbol, name) ? base + symbol.st_value : 0;
  });
}

void replace_getenv(void* library, char* (*replacement)(const char*)) {
  relink(library, [&](const Elf64_Sym&, const char* name, uintptr_t) {
    return std::strcmp(name, "getenv") == 0 ? reinterpret_cast<uintptr_t>(replacement) : 0;
  });
}

}  // namespace narrowcast
