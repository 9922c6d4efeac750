// Preloaded, it makes every file system one without shared mappings (POOR_DISK=no-mappings), or one
// that is full when a file reaches 1 MiB (POOR_DISK=full). With POOR_DISK=abort-at-sync, a process
// that syncs a file aborts.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace {

bool is(std::string_view kind) {
  const char* chosen = getenv("POOR_DISK");
  return chosen && kind == chosen;
}

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

void* mmap(void* at, size_t length, int access, int flags, int file, off_t offset) {
  if ((flags & MAP_SHARED) && is("no-mappings")) {
    constexpr std::string_view kNote = "refused a shared mapping\n";
    write(STDERR_FILENO, kNote.data(), kNote.size());
    errno = ENODEV;
    return MAP_FAILED;
  }
  return REAL(mmap)(at, length, access, flags, file, offset);
}

int posix_fallocate(int file, off_t offset, off_t length) {
  if (offset + length > 1 << 20 && is("full")) return ENOSPC;
  return REAL(posix_fallocate)(file, offset, length);
}

int fsync(int file) {
  if (is("abort-at-sync")) abort();
  return REAL(fsync)(file);
}
