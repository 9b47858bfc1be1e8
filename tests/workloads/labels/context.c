/* Publishes OpenTelemetry's process and thread contexts, as an SDK does. */
#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
	uint8_t trace_id[16], span_id[8], is_valid, flags;
	uint16_t size;
	uint8_t attributes[64];
} Record;

/* Too large for the room that glibc keeps in static TLS for libraries that are opened later. */
__thread char padding[8192] = {1};
__thread Record *otel_thread_ctx_v1;

/* A resource with service.name, and the keys of the threads' attributes. */
static const char payload[] = "\x0a\x18\x0a\x16\x0a\x0cservice.name\x12\x06\x0a\x04shop"
			      "\x12\x31\x0a\x1dthreadlocal.attribute_key_map"
			      "\x12\x10\x2a\x0e\x0a\x0c\x0a\x0ahttp.route";

void publish_process(void)
{
	struct {
		char signature[8];
		uint32_t version, size;
		uint64_t stamp;
		const char *payload;
	} header = {"OTEL_CTX", 2, sizeof(payload) - 1, 1, payload};
	int file = memfd_create("OTEL_CTX", MFD_CLOEXEC);

	if (!ftruncate(file, sizeof(header)))
		memcpy(mmap(NULL, sizeof(header), PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0),
		       &header, sizeof(header));
	close(file);
}

/* The trace id starts with `kind`, and ends with `number`. */
void in_span(int kind, int number, const char *route, void (*work)(void))
{
	Record record = {{kind, [12] = number >> 24, number >> 16, number >> 8, number},
			 {[7] = 0xff},
			 1,
			 1,
			 2 + strlen(route),
			 {0, strlen(route)}};

	memcpy(record.attributes + 2, route, record.size - 2);
	otel_thread_ctx_v1 = &record;
	work();
	otel_thread_ctx_v1 = NULL;
}
