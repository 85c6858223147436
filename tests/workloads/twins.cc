// Two pairs of functions with identical code, of which only the shorter-named ones run.
#include <ctime>

#define TWIN(name, rounds)                            \
	__attribute__((noinline)) void name()         \
	{                                             \
		for (volatile int i = 0; i < rounds;) \
			i = i + 1;                    \
	}

extern "C" {
TWIN(never_called, 100000)
TWIN(used, 100000)
}

namespace space
{
TWIN(never_called, 200000)
TWIN(used, 200000)
} // namespace space

int main(int argc, char **)
{
	if (argc > 5) {
		never_called();
		space::never_called();
	}
	while (clock() < CLOCKS_PER_SEC / 4) {
		used();
		space::used();
	}
}
