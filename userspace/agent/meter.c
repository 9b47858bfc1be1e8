#include "agent/meter.h"

#include <string.h>

#include "format/owners.h"
#include "labels/labels.h"

#define MAX_NAME_BYTES 256
/* In steps of meter_age(). */
#define FADE 0.9772 /* halves in five minutes */
#define IDLE_LIMIT (24 * 360)
#define CROWDED_IDLE_LIMIT 60
/* A series that is shown keeps its place until another is clearly hotter. */
#define INCUMBENCY 1.5
/* A stray sample or two is not worth a series. */
#define MIN_RECENT_SAMPLES 2.5
/* What is left of one sample after five minutes. */
#define MIN_KEPT_SAMPLES 0.5

typedef struct {
	guint64 total;
	guint idle;
	guint shown; /* scratch for meter_hottest_functions() */
	GHashTable *functions;
	char name[];
} Service;

typedef struct {
	Service *service;
	guint64 total;
	double heat, samples; /* recent weight and count */
	gboolean shown, was_ever_shown;
	char name[];
} MeteredFunction;

typedef struct {
	char *name, *unit;
	GHashTable *services;
	guint function_count;
	gboolean is_gauge;
	guint64 snapshot; /* the time of the one that the totals are of */
} Account;

struct Meter {
	GPtrArray *accounts; /* one for each event */
};

static void service_free(void *service)
{
	g_hash_table_unref(((Service *)service)->functions);
	g_free(service);
}

static void account_free(void *data)
{
	Account *account = data;

	g_hash_table_unref(account->services);
	g_free(account->name);
	g_free(account->unit);
	g_free(account);
}

Meter *meter_new(void)
{
	Meter *meter = g_new(Meter, 1);

	meter->accounts = g_ptr_array_new_with_free_func(account_free);
	return meter;
}

void meter_free(Meter *meter)
{
	if (!meter)
		return;
	g_ptr_array_unref(meter->accounts);
	g_free(meter);
}

static Account *account_for(Meter *meter, const Event *event)
{
	for (guint i = 0; i < meter->accounts->len; i++)
		if (g_str_equal(((Account *)meter->accounts->pdata[i])->name, event->name))
			return meter->accounts->pdata[i];

	Account *account = g_new(Account, 1);

	*account = (Account){g_strdup(event->name), g_strdup(event->unit),
			     g_hash_table_new_full(g_str_hash, g_str_equal, NULL, service_free),
			     .is_gauge = event->is_gauge};
	g_ptr_array_add(meter->accounts, account);
	return account;
}

/* Names are cut before they are keys, so that two which are cut alike are one series. */
static const char *shorten(const char *name, char buffer[MAX_NAME_BYTES + 1])
{
	if (strnlen(name, MAX_NAME_BYTES + 1) <= MAX_NAME_BYTES)
		return name;
	g_strlcpy(buffer, name, g_utf8_find_prev_char(name, name + MAX_NAME_BYTES + 1) - name + 1);
	return buffer;
}

static Service *service_for(Account *account, const char *name)
{
	Service *service = g_hash_table_lookup(account->services, name);

	if (!service && g_hash_table_size(account->services) >= METER_MAX_SERVICES) {
		name = METER_OTHER_SERVICES;
		service = g_hash_table_lookup(account->services, name);
	}
	if (service)
		return service;
	service = g_malloc0(sizeof(Service) + strlen(name) + 1);
	memcpy(service->name, name, strlen(name) + 1);
	service->functions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	g_hash_table_insert(account->services, service->name, service);
	return service;
}

static int by_falling_heat(const void *a, const void *b)
{
	const MeteredFunction *left = *(MeteredFunction *const *)a,
			      *right = *(MeteredFunction *const *)b;
	double difference = right->heat * (right->shown ? INCUMBENCY : 1) -
			    left->heat * (left->shown ? INCUMBENCY : 1);

	return (difference > 0) - (difference < 0);
}

/* Only those with at least so many recent samples. */
static GPtrArray *list_functions(const Account *account, double samples)
{
	GPtrArray *list = g_ptr_array_new();
	GHashTableIter services, functions;
	void *service, *function;

	g_hash_table_iter_init(&services, account->services);
	while (g_hash_table_iter_next(&services, NULL, &service)) {
		g_hash_table_iter_init(&functions, ((Service *)service)->functions);
		while (g_hash_table_iter_next(&functions, NULL, &function))
			if (((MeteredFunction *)function)->samples >= samples)
				g_ptr_array_add(list, function);
	}
	return list;
}

static void forget_cold_functions(Account *account)
{
	g_autoptr(GPtrArray) list = list_functions(account, 0);

	g_ptr_array_sort(list, by_falling_heat);
	for (guint i = list->len / 2; i < list->len; i++) {
		MeteredFunction *function = list->pdata[i];

		if (!function->shown || function->samples < MIN_RECENT_SAMPLES)
			account->function_count -=
				g_hash_table_remove(function->service->functions, function->name);
	}
}

static MeteredFunction *function_for(Account *account, Service *service, const char *name)
{
	MeteredFunction *function = g_hash_table_lookup(service->functions, name);

	if (function)
		return function;
	if (account->function_count >= METER_MAX_KEPT_FUNCTIONS)
		forget_cold_functions(account);
	function = g_malloc0(sizeof(MeteredFunction) + strlen(name) + 1);
	memcpy(function->name, name, strlen(name) + 1);
	function->service = service;
	g_hash_table_insert(service->functions, function->name, function);
	account->function_count++;
	return function;
}

static void empty_function(void *name G_GNUC_UNUSED, void *function, void *unused G_GNUC_UNUSED)
{
	((MeteredFunction *)function)->total = 0;
}

static void empty_service(void *name G_GNUC_UNUSED, void *data, void *unused G_GNUC_UNUSED)
{
	Service *service = data;

	service->total = 0;
	g_hash_table_foreach(service->functions, empty_function, NULL);
}

/* Whether the sample belongs to the newest snapshot, and holds something. */
static gboolean follow_snapshot(Account *account, const Sample *sample)
{
	if (sample->time > account->snapshot) {
		account->snapshot = sample->time;
		g_hash_table_foreach(account->services, empty_service, NULL);
	}
	return sample->time == account->snapshot && sample->weight;
}

void meter_add(Meter *meter, const Profile *profile, guint32 first)
{
	if (first == profile_sample_count(profile))
		return;

	g_autoptr(CallTree) tree = call_tree_new(&(Report){.profile = profile}, MERGE_FUNCTIONS);
	g_autoptr(GPtrArray) owners = g_ptr_array_new_with_free_func(g_free); /* by event */
	char buffer[MAX_NAME_BYTES + 1];

	for (guint32 event = 0; event < profile_event_count(profile); event++)
		g_ptr_array_add(owners, call_tree_owners(tree, profile_event(profile, event)));
	for (guint32 i = first; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);
		guint32 node = ((const guint32 *)owners->pdata[sample->event])[tree->leaves[i]];
		const TreeFunction *owner = &tree->functions[tree->nodes[node].function];
		const char *label = profile_label(profile, sample->labels, LABEL_SERVICE);
		Account *account = account_for(meter, profile_event(profile, sample->event));

		if (account->is_gauge && !follow_snapshot(account, sample))
			continue;

		Service *service =
			service_for(account, *label ? shorten(label, buffer) : "[unknown]");

		service->total += sample->weight;
		service->idle = 0;
		if (owner->kind == FRAME_MARKER || owner->kind == KIND_PROCESS)
			continue;

		MeteredFunction *function =
			function_for(account, service, shorten(owner->name, buffer));

		function->total += sample->weight;
		function->heat += (double)sample->weight;
		function->samples += sample->count;
	}
}

/* Returns whether to forget it. A total that a scraper has seen must go on from where it was. */
static gboolean fade(void *name G_GNUC_UNUSED, void *data, void *unused G_GNUC_UNUSED)
{
	MeteredFunction *function = data;

	function->heat *= FADE;
	function->samples *= FADE;
	return function->samples < MIN_KEPT_SAMPLES && !function->was_ever_shown;
}

static gboolean age_service(void *name G_GNUC_UNUSED, void *data, void *context)
{
	Service *service = data;
	Account *account = context;
	gboolean crowded = g_hash_table_size(account->services) > METER_MAX_SERVICES * 4 / 5;

	account->function_count -= g_hash_table_foreach_remove(service->functions, fade, NULL);
	if (++service->idle < (crowded ? CROWDED_IDLE_LIMIT : IDLE_LIMIT))
		return FALSE;
	account->function_count -= g_hash_table_size(service->functions);
	return TRUE;
}

void meter_age(Meter *meter)
{
	for (guint i = 0; i < meter->accounts->len; i++) {
		Account *account = meter->accounts->pdata[i];

		g_hash_table_foreach_remove(account->services, age_service, account);
	}
}

GArray *meter_services(const Meter *meter)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(MeterRow));

	for (guint i = 0; i < meter->accounts->len; i++) {
		const Account *account = meter->accounts->pdata[i];
		g_autoptr(GList) services = g_hash_table_get_values(account->services);

		for (const GList *link = services; link; link = link->next) {
			const Service *service = link->data;
			MeterRow row = {account->name, account->unit,  service->name,
					NULL,	       service->total, account->is_gauge};

			g_array_append_val(rows, row);
		}
	}
	return rows;
}

static void add_hottest(const Account *account, GArray *rows)
{
	g_autoptr(GPtrArray) list = list_functions(account, MIN_RECENT_SAMPLES);
	guint limit = rows->len + METER_MAX_SHOWN_FUNCTIONS;

	g_ptr_array_sort(list, by_falling_heat);
	for (guint i = 0; i < list->len; i++)
		((MeteredFunction *)list->pdata[i])->service->shown = 0;
	for (guint i = 0; i < list->len; i++) {
		MeteredFunction *function = list->pdata[i];
		MeterRow row = {account->name,	account->unit,	 function->service->name,
				function->name, function->total, account->is_gauge};

		function->shown = rows->len < limit &&
				  function->service->shown++ < METER_FUNCTIONS_PER_SERVICE;
		function->was_ever_shown |= function->shown;
		if (function->shown)
			g_array_append_val(rows, row);
	}
}

GArray *meter_hottest_functions(Meter *meter)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(MeterRow));

	for (guint i = 0; i < meter->accounts->len; i++)
		add_hottest(meter->accounts->pdata[i], rows);
	return rows;
}
