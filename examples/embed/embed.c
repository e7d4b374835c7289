// Copies a file between any two URIs, and sums its bytes on a device. It also links a plugin of its own.
//
//   cc embed.c ../cfs/cfs.c -pthread $(pkg-config --cflags --libs plugdock) -o embed
//   ./embed SOURCE TARGET [DEVICE]

#include <plugdock.h>

#include <stdio.h>
#include <stdlib.h>

PLUGDOCK_DECLARE_PLUGIN(cfs);

static void print_line(void *user, uint32_t level, const char *line) {
  (void)user;
  fprintf(stderr, "%s: %s\n", level == PLUGDOCK_LOG_ERROR ? "error" : "warning", line);
}

// Handles start as null, and freeing a null one does nothing, so one exit serves every failure.
#define TRY(call) \
  if ((code = (call)) != PLUGDOCK_OK) goto done

static PlugdockCode sum_bytes(PlugdockFiles *files, const char *uri, PlugdockDevice *device, int64_t *sum) {
  PlugdockCode code;
  PlugdockReader *reader = NULL;
  PlugdockOp *cast = NULL, *reduce = NULL;
  PlugdockTensorHandle *bytes = NULL, *wide = NULL, *total = NULL;
  PlugdockMetadata metadata;
  PLUGDOCK_INIT(metadata);

  TRY(plugdock_reader_open(files, uri, &reader));
  TRY(plugdock_reader_stat(reader, &metadata));
  size_t shape[] = {metadata.size};
  TRY(plugdock_tensor_load(device, PLUGDOCK_DTYPE_U8, shape, 1, reader, 0, &bytes));

  TRY(plugdock_op_new("Cast", &cast));
  TRY(plugdock_op_set_dtype(cast, "to", PLUGDOCK_DTYPE_I64));
  TRY(plugdock_op_run(cast, &bytes, 1, &wide, 1));
  TRY(plugdock_op_new("ReduceSum", &reduce));
  TRY(plugdock_op_run(reduce, &wide, 1, &total, 1));
  TRY(plugdock_tensor_read(total, 0, sum, sizeof *sum));

done:
  plugdock_tensor_free(total);
  plugdock_tensor_free(wide);
  plugdock_tensor_free(bytes);
  plugdock_op_free(reduce);
  plugdock_op_free(cast);
  plugdock_reader_free(reader);
  return code;
}

int main(int count, char **arguments) {
  if (count < 3) {
    fprintf(stderr, "usage: %s SOURCE TARGET [DEVICE]\n", arguments[0]);
    return 2;
  }
  PlugdockCode code;
  PlugdockOptions *options = NULL;
  PlugdockHost *host = NULL;
  PlugdockFiles *files = NULL;
  PlugdockDevice *device = NULL;
  int64_t sum;

  TRY(plugdock_set_logger(PLUGDOCK_LOG_WARN, print_line, NULL));
  TRY(plugdock_options_new(&options));
  TRY(plugdock_options_use_environment(options));
  TRY(plugdock_host_new(options, &host));
  TRY(PLUGDOCK_REGISTER(host, cfs));
  TRY(plugdock_host_discover_installed(host));

  TRY(plugdock_files_new(host, &files));
  TRY(plugdock_files_copy(files, arguments[1], arguments[2]));
  TRY(plugdock_device_open(host, count > 3 ? arguments[3] : "cpu", &device));
  TRY(sum_bytes(files, arguments[2], device, &sum));
  printf("the bytes add up to %lld\n", (long long)sum);

done:
  if (code != PLUGDOCK_OK) fprintf(stderr, "%s\n", plugdock_error_message());
  plugdock_device_free(device);
  plugdock_files_free(files);
  plugdock_host_free(host);
  plugdock_options_free(options);
  return code != PLUGDOCK_OK;
}
