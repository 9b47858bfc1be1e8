/* handle_request waits for a lock that slow_refresh holds, while a pool of threads lies idle. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

#define IDLE_THREADS 8
#define ROUNDS 5

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;
static volatile int calls;

__attribute__((noipa)) static void slow_refresh(void)
{
	usleep(50000);
	calls++;
}

__attribute__((noipa)) static void handle_request(void)
{
	pthread_mutex_lock(&cache);
	pthread_mutex_unlock(&cache);
	calls++;
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (int i = 0; i < ROUNDS; i++) {
		pthread_barrier_wait(&locked);
		handle_request();
		pthread_barrier_wait(&locked);
	}
	return unused;
}

static void *await_work(void *unused)
{
	pthread_setname_np(pthread_self(), "idle-pool");
	pause();
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_barrier_init(&locked, NULL, 2);
	for (int i = 0; i < IDLE_THREADS; i++)
		pthread_create(&thread, NULL, await_work, NULL);
	pthread_create(&thread, NULL, serve, NULL);
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&cache);
		pthread_barrier_wait(&locked);
		slow_refresh();
		pthread_mutex_unlock(&cache);
		pthread_barrier_wait(&locked);
	}
	return pthread_join(thread, NULL);
}
