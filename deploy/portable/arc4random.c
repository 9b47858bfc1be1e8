/* Debian's libevent calls these two, which came with glibc 2.36. RHEL 9 has 2.34. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

void arc4random_buf(void *buf, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t length = getrandom((char *)buf + done, size - done, 0);

		if (length >= 0)
			done += length;
		else if (errno != EINTR)
			abort();
	}
}

uint32_t arc4random(void)
{
	uint32_t number;

	arc4random_buf(&number, sizeof(number));
	return number;
}
