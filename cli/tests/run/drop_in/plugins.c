/* Loads each library that its arguments name and unloads it again, as a server does its plugins.
 * Prints how many copies of Lua it saw, and whether a child that it then forks exits well. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
  void *latest = NULL;
  int copies = 0, status = -1;
  for (int index = 1; index < count; index++) {
    void *library = dlopen(words[index], RTLD_NOW);
    if (library == NULL) return puts(dlerror()), 1;
    void *function = dlsym(library, "lua_newstate");
    copies += function != latest;
    latest = function;
    dlclose(library);
  }
  if (fork() == 0) exit(0);
  wait(&status);
  printf("%d %d\n", copies, status);
  return 0;
}
