/* LuaJIT's interpreter, which is assembly with one entry of CFI for all of it. */
#include "driver.h"

#include <luajit-2.1/lauxlib.h>
#include <luajit-2.1/lualib.h>

static void work(void)
{
	static lua_State *state;
	if (!state) {
		state = luaL_newstate();
		luaL_openlibs(state);
		CHECK(!luaL_dostring(state,
				     "jit.off() function work()"
				     " local sum, words = 0, {}"
				     " for i = 1, 40 do"
				     "  sum = sum + (i * 1.5) % 7.3 + math.floor(i / 3) + 1.1 ^ i"
				     "  words[i] = string.format('%d', sum):reverse()"
				     " end"
				     " table.sort(words, function(a, b) return a < b end)"
				     " return #table.concat(words):gsub('1', 'one') end"));
	}
	lua_getglobal(state, "work");
	CHECK(!lua_pcall(state, 0, 1, 0));
	sink += lua_tointeger(state, -1);
	lua_pop(state, 1);
}
