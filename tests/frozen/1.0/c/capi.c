// Goes through the whole C API. Its argument is the tree's lib/plugdock, and it works in the current directory.

#include <plugdock.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "expect.h"

static char seen[4096];

static void note(const char *text) {
  strncat(seen, text, sizeof seen - strlen(seen) - 2);
  strcat(seen, " ");
}

static int saw(const char *text) {
  int found = strstr(seen, text) != NULL;
  seen[0] = 0;
  return found;
}

static void log_line(void *user, uint32_t level, const char *line) {
  if (user == seen && level == PLUGDOCK_LOG_INFO) note(line);
}

static PlugdockCode listed(void *user, const char *name, const char *description, const char *problem) {
  note(name);
  if (!description) note(problem);
  return user ? PLUGDOCK_ABORTED : PLUGDOCK_OK;
}

static PlugdockCode found(void *user, const char *uri, const char *name, const PlugdockMetadata *metadata) {
  note(metadata->kind == PLUGDOCK_KIND_FILE ? uri : name);
  return user ? PLUGDOCK_OUT_OF_RANGE : PLUGDOCK_OK;
}

static PlugdockCode watch(void *total, uint64_t bytes) {
  return (*(uint64_t *)total += bytes) > 11 ? PLUGDOCK_CANCELLED : PLUGDOCK_OK;
}

static void count_release(void *count) { ++*(int *)count; }

static PlugdockCode never_entered(const PlugdockCall *call, const PlugdockPluginTable **table) {
  (void)call, (void)table;
  abort();
}

static PlugdockHost *hosts(const char *plugins) {
  PlugdockOptions *options;
  PlugdockHost *host, *other = (PlugdockHost *)seen;
  OK(plugdock_options_new(&options));
  OK(plugdock_options_set(options, "cpu.threads", "2"));
  FAILS(plugdock_options_set(options, "cpu.threads", "\xff"), INVALID_ARGUMENT);
  OK(plugdock_host_new(options, &host));
  OK(plugdock_options_use_file(options, "missing.toml"));
  FAILS(plugdock_host_new(options, &other), NOT_FOUND);
  EXPECT(other == NULL && plugdock_error_errno() == ENOENT);
  plugdock_options_free(options);

  EXPECT(plugdock_host_check_options(host) != PLUGDOCK_OK);
  FAILS(plugdock_host_load(host, "missing.so"), NOT_FOUND);
  FAILS(plugdock_host_load_tensorflow(host, "/bin/sh"), FAILED_PRECONDITION);
  FAILS(plugdock_host_replace(host, "missing.so"), NOT_FOUND);
  FAILS(plugdock_host_register(host, "not a manifest, but text", never_entered), FAILED_PRECONDITION);
  OK(plugdock_host_discover(host, "relative"));
  OK(plugdock_host_discover(host, plugins));
  OK(plugdock_host_check_options(host));
  OK(plugdock_host_list_plugins(host, listed, NULL));
  EXPECT(saw("posix relative "));
  FAILS(plugdock_host_list_devices(host, listed, seen), ABORTED);
  EXPECT(saw("cpu:0"));
  return host;
}

static void writing_and_reading(PlugdockFiles *files) {
  PlugdockWriter *writer;
  PlugdockReader *reader;
  PlugdockRegion *region;
  uint64_t offset;
  PlugdockWriteOptions options;
  PLUGDOCK_INIT(options);
  options.mode = PLUGDOCK_WRITE_CREATE_NEW;
  options.permissions = PLUGDOCK_PERMISSIONS_GIVEN | 0640;
  OK(plugdock_writer_open(files, "d/e/a", &options, &writer));
  OK(plugdock_writer_write(writer, "hello world", 11));
  OK(plugdock_writer_write(writer, NULL, 0));
  OK(plugdock_writer_flush(writer));
  OK(plugdock_writer_sync(writer));
  OK(plugdock_writer_tell(writer, &offset));
  EXPECT(offset == 11);
  OK(plugdock_writer_commit(writer, PLUGDOCK_DURABLE));
  options.mode = 0xffff;
  FAILS(plugdock_writer_open(files, "d/e/a", &options, &writer), UNIMPLEMENTED);
  options.mode = PLUGDOCK_WRITE_REPLACE;
  OK(plugdock_writer_open(files, "d/e/a", &options, &writer));
  OK(plugdock_writer_write(writer, "lost", 4));
  plugdock_writer_free(writer);

  char first[5], second[20];
  void *buffers[] = {first, second};
  uint64_t offsets[] = {0, 6};
  size_t lens[] = {sizeof first, sizeof second}, filled[2];
  OK(plugdock_reader_open(files, "d/e/a", &reader));
  OK(plugdock_reader_read_ranges(reader, 2, offsets, buffers, lens, filled));
  EXPECT(filled[0] == 5 && filled[1] == 5 && !memcmp(first, "hello", 5) && !memcmp(second, "world", 5));
  OK(plugdock_reader_read_at(reader, 9, first, sizeof first, filled));
  EXPECT(filled[0] == 2 && !memcmp(first, "ld", 2));
  FAILS(plugdock_reader_read_at(reader, 0, first, SIZE_MAX, filled), INVALID_ARGUMENT);
  plugdock_reader_free(reader);

  const void *data;
  OK(plugdock_region_map(files, "d/e/a", &region));
  OK(plugdock_region_bytes(region, &data, filled));
  EXPECT(filled[0] == 11 && !memcmp(data, "hello world", 11));
  plugdock_region_free(region);
}

static void paths(PlugdockFiles *files) {
  PlugdockMetadata metadata = {0};
  uint64_t capabilities, copied = 0;
  char target[6];
  FAILS(plugdock_files_stat(files, "d", &metadata), INVALID_ARGUMENT);
  PLUGDOCK_INIT(metadata);
  OK(plugdock_files_stat(files, "d/e/a", &metadata));
  EXPECT(metadata.mode == 0640);
  PLUGDOCK_INIT(metadata);
  // As a program that was built when the struct was shorter.
  metadata.struct_size = offsetof(PlugdockMetadata, modified_seconds);
  OK(plugdock_files_stat(files, "d/e/a", &metadata));
  EXPECT(metadata.size == 11 && metadata.modified_seconds == 0);
  OK(plugdock_files_capabilities(files, "d", &capabilities));
  EXPECT(capabilities & PLUGDOCK_CAN_LINK);
  OK(plugdock_files_create_link(files, "link", "d/e/a"));
  OK(plugdock_files_stat_link(files, "link", &metadata));
  EXPECT(metadata.kind == PLUGDOCK_KIND_LINK);
  FAILS(plugdock_files_read_link(files, "link", target, 5), OUT_OF_RANGE);
  OK(plugdock_files_read_link(files, "link", target, 6));
  EXPECT(!strcmp(target, "d/e/a"));

  OK(plugdock_files_copy_tree(files, "d", "tree"));
  OK(plugdock_files_move(files, "tree", "moved"));
  OK(plugdock_files_walk(files, "moved", found, NULL));
  EXPECT(saw("e moved/e/a"));
  OK(plugdock_files_glob(files, "*/e/?", found, NULL));
  EXPECT(saw("d/e/a moved/e/a"));
  EXPECT(plugdock_files_list(files, "d", found, seen) == PLUGDOCK_OUT_OF_RANGE && saw("e"));
  OK(plugdock_files_write(files, "b", "x", 1));
  EXPECT(plugdock_files_rename(files, "b", "d/e/a", PLUGDOCK_RENAME_NO_REPLACE) == PLUGDOCK_ALREADY_EXISTS);
  OK(plugdock_files_rename(files, "b", "moved/e/a", 0));
  FAILS(plugdock_files_delete_dir(files, "moved"), FAILED_PRECONDITION);
  OK(plugdock_files_delete_tree(files, "moved"));
  OK(plugdock_files_delete_file(files, "link"));
  OK(plugdock_files_create_dir(files, "moved"));
  OK(plugdock_files_flush_caches(files, "d"));

  OK(plugdock_files_set_timeout(files, 60000));
  OK(plugdock_files_set_observer(files, watch, &copied));
  OK(plugdock_files_copy(files, "d/e/a", "b"));
  EXPECT(copied++ == 11);
  EXPECT(plugdock_files_copy(files, "d/e/a", "c") == PLUGDOCK_CANCELLED);
}

static void *end_elsewhere(void *scope) {
  FAILS(plugdock_scope_end(scope), FAILED_PRECONDITION);
  return NULL;
}

static PlugdockTensorHandle *computing(PlugdockHost *host, int *releases) {
  static const float VALUES[] = {1, 2, 3, 4};
  PlugdockDevice *cpu, *logging, *device;
  PlugdockTensorHandle *inputs[2], *outputs[2], *copy;
  PlugdockOp *op;
  PlugdockScope *scope, *strict;
  PlugdockDType dtype;
  const size_t shape[] = {2, 2}, *sizes;
  const char *name;
  size_t rank, len;
  PlugdockMemoryStats stats;
  PLUGDOCK_INIT(stats);
  OK(plugdock_device_open(host, "cpu", &cpu));
  OK(plugdock_device_open(host, "logging", &logging));
  FAILS(plugdock_tensor_new(cpu, 7, shape, 2, VALUES, 16, inputs), INVALID_ARGUMENT);
  FAILS(plugdock_tensor_adopt(cpu, PLUGDOCK_DTYPE_F32, shape, 2, VALUES, 15, count_release, releases, inputs), INVALID_ARGUMENT);
  OK(plugdock_tensor_adopt(cpu, PLUGDOCK_DTYPE_F32, shape, 2, VALUES, 16, count_release, releases, inputs));
  OK(plugdock_device_memory_stats(cpu, &stats));
  EXPECT(*releases == 1 && stats.peak == 0 && stats.limit > 0);
  inputs[1] = inputs[0];

  OK(plugdock_op_new("Gemm", &op));
  OK(plugdock_op_set_int(op, "transB", 1));
  OK(plugdock_op_set_float(op, "alpha", 2));
  FAILS(plugdock_op_run(op, inputs, 2, outputs, 2), INVALID_ARGUMENT);
  OK(plugdock_scope_device(logging, &scope));
  OK(plugdock_scope_placement(host, PLUGDOCK_PLACEMENT_STRICT, &strict));
  FAILS(plugdock_op_run(op, inputs, 2, outputs, 1), INVALID_ARGUMENT);
  OK(plugdock_scope_end(strict));
  OK(plugdock_set_logger(PLUGDOCK_LOG_INFO, log_line, seen));
  OK(plugdock_op_run(op, inputs, 2, outputs, 1));
  EXPECT(saw("logging: ") && plugdock_set_logger(0, log_line, NULL) == PLUGDOCK_OK);
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, end_elsewhere, scope) && !pthread_join(thread, NULL));
  OK(plugdock_scope_end(scope));
  plugdock_op_free(op);

  float result[2];
  OK(plugdock_tensor_device(outputs[0], &device));
  OK(plugdock_device_name(device, &name));
  OK(plugdock_device_wait(device));
  OK(plugdock_tensor_to(outputs[0], cpu, &copy));
  OK(plugdock_tensor_dtype(copy, &dtype));
  OK(plugdock_tensor_shape(copy, &sizes, &rank));
  OK(plugdock_tensor_byte_len(copy, &len));
  OK(plugdock_tensor_read(copy, 8, result, 8));
  EXPECT(!strcmp(name, "logging:0") && dtype == PLUGDOCK_DTYPE_F32 && rank == 2 && sizes[1] == 2 && len == 16);
  EXPECT(result[0] == 22 && result[1] == 50 && plugdock_tensor_read(copy, 9, result, 8) != PLUGDOCK_OK);
  plugdock_tensor_free(copy);
  plugdock_tensor_free(outputs[0]);

  int64_t too_far = 2;
  PlugdockExecutor *executor;
  OK(plugdock_tensor_new(cpu, PLUGDOCK_DTYPE_I64, NULL, 0, &too_far, 8, inputs + 1));
  OK(plugdock_executor_new(4, &executor));
  OK(plugdock_scope_executor(executor, &scope));
  OK(plugdock_op_new("Gather", &op));
  OK(plugdock_op_set_device(op, cpu));
  OK(plugdock_op_run(op, inputs, 2, outputs, 1));
  FAILS(plugdock_executor_wait_all(executor), OUT_OF_RANGE);
  OK(plugdock_executor_clear_error(executor));
  OK(plugdock_executor_wait_all(executor));
  FAILS(plugdock_tensor_wait(outputs[0]), OUT_OF_RANGE);
  OK(plugdock_op_set_ints(op, "axis", &too_far, 1));
  OK(plugdock_op_set_string(op, "colour", "red"));
  FAILS(plugdock_op_run(op, inputs, 2, outputs + 1, 1), INVALID_ARGUMENT);
  OK(plugdock_scope_end(scope));

  plugdock_executor_free(executor);
  plugdock_op_free(op);
  plugdock_tensor_free(outputs[0]);
  plugdock_tensor_free(inputs[1]);
  plugdock_device_free(device);
  plugdock_device_free(logging);
  plugdock_device_free(cpu);
  return inputs[0];
}

int main(int count, char **arguments) {
  EXPECT(count == 2 && *plugdock_version() && !*plugdock_error_message());
  PlugdockHost *host = hosts(arguments[1]);
  PlugdockFiles *files;
  int releases = 0;
  OK(plugdock_files_new(host, &files));
  PlugdockTensorHandle *adopted = computing(host, &releases);
  // What was made from the host outlasts it.
  plugdock_host_free(host);
  OK(plugdock_files_create_dirs(files, "d/e"));
  writing_and_reading(files);
  paths(files);
  plugdock_files_free(files);
  EXPECT(releases == 1);
  plugdock_tensor_free(adopted);
  EXPECT(releases == 2);
  return 0;
}
