// limit LIBRARY URI: offers the plugin `meter` a limit, opens a file until that refuses, and asks for its count.

#include <plugdock.h>

#include <stdio.h>

// The type of `meter.limit/1` and `meter.opened/1`.
typedef struct {
  uint64_t (*get)(void);
} Number;

static uint64_t three(void) { return 3; }
static const Number limit = {three};

int main(int count, char **arguments) {
  PlugdockOptions *options = NULL;
  PlugdockHost *host = NULL;
  PlugdockFiles *files = NULL;
  PlugdockReader *reader = NULL;
  const void *opened = NULL;
  int failed = count != 3 || plugdock_options_new(&options) ||
               plugdock_options_offer_extension(options, "meter.limit/1", &limit) ||
               plugdock_host_new(options, &host) || plugdock_host_discover_installed(host) ||
               plugdock_host_load(host, arguments[1]) || plugdock_files_new(host, &files) ||
               plugdock_host_extension(host, "meter", "meter.opened/1", &opened) || !opened;
  while (!failed && !plugdock_reader_open(files, arguments[2], &reader)) plugdock_reader_free(reader);
  if (!failed) printf("after %d files: ", (int)((const Number *)opened)->get());
  puts(plugdock_error_message());
  plugdock_files_free(files);
  plugdock_host_free(host);
  plugdock_options_free(options);
  return failed;
}
