#include <amd-dbgapi/amd-dbgapi.h>
#include <hip/hip_runtime.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Ends the program unless the library has done what it did in the failing run.
#define SAME(condition) \
  if (!(condition)) end(0, "Not shown: this time, it is not so that " #condition)
// Makes a call, which must return what it did in the failing run.
#define CALL(call, status) \
  printf("%s\n", #call); \
  if (amd_dbgapi_status_t now = report(call); now != AMD_DBGAPI_STATUS_##status) \
    end(0, "Not shown: in the failing run, that returned " #status)
#define HIP(call) \
  if (hipError_t error = call) end(2, hipGetErrorString(error))

// A kernel may be stopped for good, so the runtime's exit handlers must not run.
[[noreturn]] static void end(int code, const char *why) {
  printf("%s\n", why);
  _exit(code);
}

static amd_dbgapi_status_t report(amd_dbgapi_status_t status) {
  const char *text = "";
  amd_dbgapi_get_status_string(status, &text);
  if (status != AMD_DBGAPI_STATUS_SUCCESS) printf("  returned %d: %s\n", status, text);
  return status;
}

// Passes for a pointer, or an enumeration, of any type.
struct any {
  uintptr_t word;
  any(const void *pointer) : word((uintptr_t)pointer) {}
  any(long number) : word(number) {}
  template <typename T> operator T() const { return (T)word; }
};

static bool out_of_memory;

static amd_dbgapi_callbacks_t callbacks = [] {
  amd_dbgapi_callbacks_t table{};
  table.allocate_memory = [](size_t size) { return out_of_memory ? nullptr : malloc(size); };
  table.deallocate_memory = free;
#if AMD_DBGAPI_VERSION_MINOR < 74
  table.get_os_pid = [](auto, auto *pid) { return *pid = getpid(), AMD_DBGAPI_STATUS_SUCCESS; };
#else
  table.client_process_get_info = [](auto, auto, size_t, void *pid) {
    return *(pid_t *)pid = getpid(), AMD_DBGAPI_STATUS_SUCCESS;
  };
  table.xfer_global_memory = [](auto...) { return AMD_DBGAPI_STATUS_ERROR_MEMORY_ACCESS; };
#endif
  table.insert_breakpoint = [](auto...) { return AMD_DBGAPI_STATUS_SUCCESS; };
  table.remove_breakpoint = [](auto...) { return AMD_DBGAPI_STATUS_SUCCESS; };
  table.log_message = [](auto, const char *text) { printf("  log: %.*s\n", (int)strcspn(text, "\n"), text); };
  return table;
}();

// Fetches the next event, for which it waits five seconds at most.
static amd_dbgapi_status_t next_event(amd_dbgapi_process_id_t process, amd_dbgapi_event_id_t *event,
                                      amd_dbgapi_event_kind_t *kind) {
  for (int tries = 0;; ++tries, usleep(1000)) {
    amd_dbgapi_status_t status = amd_dbgapi_process_next_pending_event(process, event, kind);
    if (status || *kind != AMD_DBGAPI_EVENT_KIND_NONE || tries == 5000) return status;
  }
}

// Whether a stream's work ends within five seconds.
static bool ends(hipStream_t stream) {
  for (int tries = 0; tries < 5000 && hipStreamQuery(stream); ++tries) usleep(1000);
  return !hipStreamQuery(stream);
}
