// Goes through what 1.1 has added to the C API. Its argument is the frozen Rust plugin.

#include <plugdock.h>
#include <stdint.h>
#include <string.h>

#include "expect.h"

// The callbacks write what they are told here.
static char seen[200];

static void note(const char *text, size_t len) {
  strncat(seen, text, len);
  strcat(seen, ";");
}

static int saw(const char *expected) {
  int is_same = !strcmp(seen, expected);
  seen[0] = 0;
  return is_same;
}

static PlugdockCode on_content(void *user, size_t index, const void *bytes, size_t len) {
  EXPECT(index == (*(size_t *)user)++);
  note(bytes, len);
  return PLUGDOCK_OK;
}

static PlugdockCode on_change(void *user, const char *name, uint64_t size, uint32_t is_deletion) {
  EXPECT(!user && size == 3);
  strcat(seen, is_deletion ? "-" : "+");
  note(name, strlen(name));
  return PLUGDOCK_OK;
}

static PlugdockCode on_property(void *user, const char *name, const char *value) {
  EXPECT(!user && !strcmp(name, "meta-owner"));
  note(value, strlen(value));
  return PLUGDOCK_OK;
}

static PlugdockCode on_tensor(void *user, const char *name, const char *dtype, const size_t *shape, size_t rank) {
  EXPECT(!user && !strcmp(dtype, "u8") && rank == 2 && shape[1] == 3);
  note(name, strlen(name));
  return PLUGDOCK_OK;
}

static void trees(PlugdockFiles *files) {
  const char *sources[] = {"s/a", "s/b.log"}, *targets[] = {"kept://t/extra", "kept://t/kept.log"}, *logs[] = {"*.log"};
  OK(plugdock_files_create_dir(files, "s") || plugdock_files_create_dir(files, "kept://t"));
  OK(plugdock_files_write(files, sources[0], "one", 3) || plugdock_files_write(files, sources[1], "two", 3));
  FAILS(plugdock_files_copy_many(files, sources, targets, 2, PLUGDOCK_SYNC_DELETE), INVALID_ARGUMENT);
  OK(plugdock_files_copy_many(files, sources, targets, 2, PLUGDOCK_COPY_SKIP_EXISTING));
  size_t next = 0;
  OK(plugdock_files_read_many(files, targets, 2, on_content, &next));
  EXPECT(saw("one;two;"));

  FAILS(plugdock_files_sync(files, "s", "kept://t", PLUGDOCK_SYNC_DELETE | PLUGDOCK_SYNC_DRY_RUN, 1, NULL, 0, NULL, 0, NULL, NULL),
        FAILED_PRECONDITION);
  OK(plugdock_files_sync(files, "s", "kept://t", PLUGDOCK_SYNC_DELETE, UINT64_MAX, NULL, 0, logs, 1, on_change, NULL));
  EXPECT(saw("+a;-extra;"));
  uint64_t bytes, count;
  OK(plugdock_files_usage(files, "kept://t", &bytes, &count));
  EXPECT(bytes == 6 && count == 2);
}

static void checkpoint_with_a_property(PlugdockHost *host, PlugdockFiles *files) {
  const char header[] = "{\"w\":{\"dtype\":\"U8\",\"shape\":[2,3],\"data_offsets\":[0,6]}}";
  uint64_t len = strlen(header);
  PlugdockWriteOptions options;
  PLUGDOCK_INIT(options);
  options.mode = PLUGDOCK_WRITE_REPLACE;
  PlugdockWriter *writer;
  OK(plugdock_writer_open(files, "kept://m.safetensors", &options, &writer));
  OK(plugdock_writer_set_property(writer, "meta-owner", "ann"));
  OK(plugdock_writer_write(writer, &len, 8) || plugdock_writer_write(writer, header, len));
  OK(plugdock_writer_write(writer, "abcdef", 6) || plugdock_writer_commit(writer, 0));
  PlugdockMetadata metadata;
  PLUGDOCK_INIT(metadata);
  OK(plugdock_files_stat_properties(files, "kept://m.safetensors", &metadata, on_property, NULL));
  EXPECT(saw("ann;") && metadata.size == len + 14);

  PlugdockCheckpoint *checkpoint;
  PlugdockDevice *cpu;
  OK(plugdock_device_open(host, "cpu", &cpu) || plugdock_checkpoint_open(files, "kept://m.safetensors", &checkpoint));
  OK(plugdock_checkpoint_list(checkpoint, on_tensor, NULL));
  EXPECT(saw("w;"));
  const char *names[] = {"w", "w", "nosuch"};
  const size_t slices[] = {SIZE_MAX, 0, 0, 1, 1, 3};
  PlugdockTensorHandle *tensors[3];
  FAILS(plugdock_checkpoint_load(checkpoint, cpu, names, NULL, 3, tensors), NOT_FOUND);
  OK(plugdock_checkpoint_load(checkpoint, cpu, names, slices, 2, tensors));
  OK(plugdock_tensor_read(tensors[0], 0, seen, 6) || plugdock_tensor_read(tensors[1], 0, seen + 6, 4));
  EXPECT(!memcmp(seen, "abcdefbcef", 10));
  plugdock_tensor_free(tensors[0]);
  plugdock_tensor_free(tensors[1]);
  plugdock_checkpoint_free(checkpoint);
  plugdock_device_free(cpu);
}

typedef struct {
  uint64_t (*get)(void);
} Number;

static uint64_t seven(void) { return 7; }
static const Number offered = {seven};

int main(int count, char **arguments) {
  PlugdockOptions *options;
  PlugdockHost *host;
  PlugdockFiles *files;
  const void *number;
  OK(plugdock_options_new(&options) || plugdock_options_offer_extension(options, "frozen.number/1", &offered));
  OK(plugdock_host_new(options, &host));
  OK(plugdock_host_discover_installed(host) || plugdock_host_load(host, arguments[count - 1]));
  OK(plugdock_host_extension(host, "frozen11", "frozen.number/1", &number));
  EXPECT(((const Number *)number)->get() == 11);
  OK(plugdock_files_new(host, &files));
  trees(files);
  checkpoint_with_a_property(host, files);
  plugdock_files_free(files);
  plugdock_host_free(host);
  OK(plugdock_options_use_lock_file(options, "missing.lock"));
  FAILS(plugdock_host_new(options, &host), NOT_FOUND);
  plugdock_options_free(options);
}
