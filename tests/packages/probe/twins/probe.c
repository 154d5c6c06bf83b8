// The probe as a preview 1 core module, which has nothing but WASI. The tests build it with the
// SDK's json.c.

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

extern char **environ;

static const char *action;
static void *volatile kept;

static bool is(const char *name) {
    return strcmp(action, name) == 0;
}

static int outcome(bool has_failed) {
    if (has_failed) fprintf(stderr, "%s\n", strerror(errno));
    return has_failed;
}

static int print_file(const char *path) {
    FILE *file = fopen(path, "rb");
    for (int byte; file && (byte = fgetc(file)) != EOF;) putchar(byte);
    return outcome(!file || ferror(file));
}

static int write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    return outcome(!file || fputs(text, file) == EOF || fclose(file) == EOF);
}

// Tries every descriptor that could be a socket of the host's.
static int use_sockets(void) {
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        if (send(descriptor, "x", 1, 0) >= 0) return 0;
    }
    return outcome(true);
}

static int run_away(void) {
    static char block[1 << 16];
    for (;;) {
        if (is("runaway.sleep")) sleep(1000);
        if (is("runaway.memory")) kept = malloc(8 << 20);
        if (is("runaway.handles") && open(".", O_RDONLY) < 0) return outcome(true);
        if (is("runaway.stdout")) fwrite(block, 1, sizeof block, stdout);
        if (is("runaway.stderr")) fwrite(block, 1, sizeof block, stderr);
    }
}

int main(int count, char **words) {
    static char input[1 << 16];
    fread(input, 1, sizeof input - 1, stdin);
    action = harness_get_string(input, "action", NULL);
    const char *target = harness_get_string(input, "target", NULL);
    const char *value = harness_get_string(input, "value", NULL);

    if (is("surroundings")) {
        for (int at = 1; at < count; at++) printf("%s\n", words[at]);
        for (char **variable = environ; *variable; variable++) printf("%s\n", *variable);
        return 0;
    }
    if (is("exit")) {
        fputs(value, stderr);
        return atoi(target);
    }
    if (is("session.count")) return fputs("1", stdout) == EOF;
    if (is("trap")) abort();
    if (is("wasi.read")) return print_file(target);
    if (is("wasi.write")) return write_file(target, value);
    if (is("wasi.remove")) return outcome(unlink(target));
    if (is("wasi.rename")) return outcome(rename(target, value));
    if (is("wasi.link")) return outcome(link(target, value));
    if (strncmp(action, "net.", 4) == 0) return use_sockets();
    if (strncmp(action, "runaway.", 8) == 0) return run_away();
    fprintf(stderr, "unknown action %s\n", action);
    return 2;
}
