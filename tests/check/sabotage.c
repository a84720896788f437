/* Stands in front of a real dbgapi 0.77, and has the one fault that the variable SABOTAGE names. */
#define _GNU_SOURCE
#include <amd-dbgapi/amd-dbgapi.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define OK AMD_DBGAPI_STATUS_SUCCESS

typedef amd_dbgapi_status_t Status;
typedef amd_dbgapi_wave_id_t Wave;
typedef amd_dbgapi_process_id_t Process;

static int is(const char *fault) {
  const char *chosen = getenv("SABOTAGE");
  return chosen && strcmp(chosen, fault) == 0;
}

Status amd_dbgapi_read_register(Wave wave, amd_dbgapi_register_id_t id, amd_dbgapi_size_t offset,
                                amd_dbgapi_size_t size, void *value) {
  static uint32_t first[64];
  static int reads;
  const Status status = REAL(amd_dbgapi_read_register)(wave, id, offset, size, value);
  uint32_t *lanes = value;
  if (status != OK || size != sizeof first) return status;
  if (is("swapped-lanes")) {
    const uint32_t kept = lanes[41];
    lanes[41] = lanes[42], lanes[42] = kept;
  }
  if (is("stale-register")) {
    if (reads++ == 0) memcpy(first, lanes, size);
    memcpy(lanes, first, size);
  }
  return status;
}

Status amd_dbgapi_write_register(Wave wave, amd_dbgapi_register_id_t id, amd_dbgapi_size_t offset,
                                 amd_dbgapi_size_t size, const void *value) {
  if (is("write-ignores-offset")) offset = 0;
  return REAL(amd_dbgapi_write_register)(wave, id, offset, size, value);
}

Status amd_dbgapi_process_next_pending_event(Process process, amd_dbgapi_event_id_t *id,
                                             amd_dbgapi_event_kind_t *kind) {
  static int stops;
  const Status status = REAL(amd_dbgapi_process_next_pending_event)(process, id, kind);
  if (is("dropped-event") && *kind == AMD_DBGAPI_EVENT_KIND_WAVE_STOP && ++stops == 2) {
    amd_dbgapi_event_processed(*id);
    return amd_dbgapi_process_next_pending_event(process, id, kind);
  }
  return status;
}

Status amd_dbgapi_wave_get_info(Wave wave, amd_dbgapi_wave_info_t query, size_t size, void *value) {
  static uint32_t reasons;
  const Status status = REAL(amd_dbgapi_wave_get_info)(wave, query, size, value);
  uint32_t *words = value;
  if (status != OK) return status;
  if (is("wrong-workgroup") && query == AMD_DBGAPI_WAVE_INFO_WORKGROUP_COORD) words[0] ^= 1;
  if (is("full-exec") && query == AMD_DBGAPI_WAVE_INFO_EXEC_MASK) memset(value, 0xff, size);
  if (is("sticky-step") && query == AMD_DBGAPI_WAVE_INFO_STOP_REASON) {
    reasons = words[0] |= reasons & AMD_DBGAPI_WAVE_STOP_REASON_SINGLE_STEP;
  }
  return status;
}

Status amd_dbgapi_wave_resume(Wave wave, amd_dbgapi_resume_mode_t mode,
                              amd_dbgapi_exceptions_t exceptions) {
  if (is("idle-resume")) return OK;
  if (is("runaway-step")) mode = AMD_DBGAPI_RESUME_MODE_NORMAL;
  return REAL(amd_dbgapi_wave_resume)(wave, mode, exceptions);
}

Status amd_dbgapi_wave_stop(Wave wave) {
  if (is("no-stop")) return AMD_DBGAPI_STATUS_ERROR_NOT_IMPLEMENTED;
  const Status status = REAL(amd_dbgapi_wave_stop)(wave);
  return is("wrong-error") && status != OK ? AMD_DBGAPI_STATUS_ERROR_INVALID_ARGUMENT : status;
}

Status amd_dbgapi_process_wave_list(Process process, size_t *count, Wave **waves,
                                    amd_dbgapi_changed_t *changed) {
  if (is("early-result") && count) *count = 0;
  const Status status = REAL(amd_dbgapi_process_wave_list)(process, count, waves, changed);
  if (is("missing-wave") && status == OK && *count > 1) --*count;
  return status;
}

Status amd_dbgapi_read_memory(Process process, Wave wave, amd_dbgapi_lane_id_t lane,
                              amd_dbgapi_address_space_id_t space,
                              amd_dbgapi_segment_address_t address, amd_dbgapi_size_t *size,
                              void *value) {
  if (is("last-lane-memory") && lane == 63) lane = 31;
  return REAL(amd_dbgapi_read_memory)(process, wave, lane, space, address, size, value);
}

Status amd_dbgapi_process_set_wave_creation(Process process, amd_dbgapi_wave_creation_t creation) {
  if (is("creation-goes-on")) return OK;
  return REAL(amd_dbgapi_process_set_wave_creation)(process, creation);
}

Status amd_dbgapi_process_set_progress(Process process, amd_dbgapi_progress_t progress) {
  if (is("always-forward")) return OK;
  return REAL(amd_dbgapi_process_set_progress)(process, progress);
}

Status amd_dbgapi_set_watchpoint(Process process, amd_dbgapi_global_address_t address,
                                 amd_dbgapi_size_t size, amd_dbgapi_watchpoint_kind_t kind,
                                 amd_dbgapi_watchpoint_id_t *id) {
  if (is("watch-everything")) kind = AMD_DBGAPI_WATCHPOINT_KIND_ALL;
  return REAL(amd_dbgapi_set_watchpoint)(process, address, size, kind, id);
}

Status amd_dbgapi_classify_instruction(amd_dbgapi_architecture_id_t architecture,
                                       amd_dbgapi_global_address_t address, amd_dbgapi_size_t *size,
                                       const void *memory, amd_dbgapi_instruction_kind_t *kind,
                                       amd_dbgapi_instruction_properties_t *properties,
                                       void **information) {
  if (is("no-information")) information = NULL;
  return REAL(amd_dbgapi_classify_instruction)(architecture, address, size, memory, kind,
                                               properties, information);
}

/* The rest are for the runner's tests, and strike in cases that need no GPU. */

Status amd_dbgapi_queue_packet_list(amd_dbgapi_queue_id_t queue,
                                    amd_dbgapi_os_queue_packet_id_t *read,
                                    amd_dbgapi_os_queue_packet_id_t *write, size_t *size,
                                    void **bytes) {
  if (is("mended")) return AMD_DBGAPI_STATUS_ERROR_INVALID_QUEUE_ID;
  if (is("worse")) return OK;
  return REAL(amd_dbgapi_queue_packet_list)(queue, read, write, size, bytes);
}

Status amd_dbgapi_get_status_string(Status status, const char **text) {
  if (is("crash")) abort();
  if (is("overrun")) {
    volatile size_t size = 4;
    volatile char *block = malloc(size);
    block[size] = 0;
  }
  if (is("overflow")) {
    volatile int most = __INT_MAX__;
    most += 1;
  }
  if (is("exit")) fputs("\033[2J<gone> & away\n", stderr), _exit(0);
  if (is("hang")) {
    fork();
    FILE *mark = fopen(getenv("MARK"), "a");
    fprintf(mark, "%d\n", getpid());
    fclose(mark);
    for (;;) pause();
  }
  if (is("seed-3") && strstr(getenv("WAVEPROBE_GPU"), "seed=3")) return AMD_DBGAPI_STATUS_ERROR;
  return REAL(amd_dbgapi_get_status_string)(status, text);
}
