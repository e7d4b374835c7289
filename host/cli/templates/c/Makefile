CFLAGS ?= -O2 -g -Wall -Wextra -Werror
PLUGDOCK ?= plugdock

lib@PLUGIN@.so: @PLUGIN@.c include/plugdock_plugin.h
	$(CC) -std=c99 $(CFLAGS) -shared -fPIC -pthread -fvisibility=hidden -Iinclude $< -o $@ $(LDFLAGS)

test: lib@PLUGIN@.so
	$(PLUGDOCK) check ./$<

clean:
	rm -f lib@PLUGIN@.so

.PHONY: test clean
