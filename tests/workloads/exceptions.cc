// Throws through two frames with destructors, under main > driver > catcher > middle > thrower.
#include <ctime>
#include <stdexcept>

#define KEEP extern "C" __attribute__((noipa))

static volatile long sink;

struct Guard {
	~Guard()
	{
		sink = sink + 1;
	}
};

KEEP void thrower()
{
	Guard guard;

	throw std::runtime_error("thrown");
}

KEEP void middle()
{
	Guard guard;

	thrower();
}

KEEP void catcher()
{
	try {
		middle();
	} catch (const std::exception &) {
		sink = sink + 1;
	}
	sink = sink + 1; // or the end of the catch would be a tail call
}

KEEP void driver()
{
	while (std::clock() < CLOCKS_PER_SEC / 3)
		for (int i = 0; i < 1000; i++)
			catcher();
}

int main()
{
	driver();
	return 0;
}
