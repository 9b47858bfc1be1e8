#include "collector/jvm_probes.h"

#include <unistd.h>

#include "base/file_identity.h"
#include "bpf/method_probe.h"

#define MAX_SITES 4
#define MAX_METHOD_SIZE (16U << 20)

struct JvmProbes {
	guint64 address;
	MethodProbe *sites[MAX_SITES];
};

JvmProbes *jvm_probes_new(guint64 address)
{
	return g_memdup2(&(JvmProbes){.address = address}, sizeof(JvmProbes));
}

void jvm_probes_free(JvmProbes *probes)
{
	for (guint i = 0; probes && i < MAX_SITES; i++)
		method_probe_free(probes->sites[i]);
	g_free(probes);
}

Answer jvm_probes_attach(JvmProbes *probes, const Process *process, const Capture *capture,
			 GError **error)
{
	const Mapping *mapping = space_after(process->space, probes->address);
	const UsdtSite *sites;
	guint count;

	if (process->ended || !mapping_holds(mapping, probes->address) || !mapping->object)
		return ANSWER_NONE;

	Answer answer = object_usdt(mapping->object, METHOD_PROBE_PROVIDER, METHOD_PROBE_NAME,
				    &sites, &count);

	if (answer != ANSWER_READY)
		return answer;

	g_autofree char *library = link_to_mapping(process->thread, mapping->start, mapping->end);

	for (guint i = 0; i < MIN(count, MAX_SITES); i++) {
		probes->sites[i] =
			capture_probe_methods(capture, process->thread, library, &sites[i], error);
		if (probes->sites[i])
			continue;
		if (access(library, F_OK)) /* it has just exited */
			g_clear_error(error);
		return ANSWER_NONE;
	}
	return ANSWER_READY;
}

guint64 jvm_probes_take_lost(JvmProbes *probes)
{
	guint64 lost = 0;

	for (guint i = 0; i < MAX_SITES && probes->sites[i]; i++)
		lost += method_probe_take_lost(probes->sites[i]);
	return lost;
}

JitCode *jvm_probes_read(const void *record, gsize size)
{
	const struct method_record *method = record;

	if (size < sizeof(*method) || method->size > MAX_METHOD_SIZE ||
	    !jit_range_is_valid(method->start, method->size))
		return NULL;

	/* As an agent spells it. Code with no name still replaces what was there. */
	g_autofree char *name =
		method->class_length && method->name_length
			? g_strdup_printf("L%.*s;%.*s(", method->class_length, method->class_name,
					  method->name_length, method->name)
			: NULL;
	JitCode *code = jit_code_new(method->start, method->size, name, name ? strlen(name) : 0);

	code->version = method->time;
	return code;
}
