/* The drop-in interpreter. All of its work is in the drop-in library. */

int opscope_lua_main(int count, char **words);

/* Tells the library which program has loaded it. */
const char opscope_lua_interpreter = 1;

int main(int count, char **words) {
  return opscope_lua_main(count, words);
}
