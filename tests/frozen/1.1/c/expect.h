// Assertions for the programs that test the C API.

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition)                                                                     \
  if (!(condition)) {                                                                         \
    fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, plugdock_error_message()); \
    exit(1);                                                                                  \
  }
#define OK(call) EXPECT((call) == PLUGDOCK_OK)
// The words of a message are no promise.
#define FAILS(call, code) EXPECT((call) == PLUGDOCK_##code && *plugdock_error_message())
