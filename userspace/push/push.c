#include "push/push.h"

#include "push/courier.h"

#define LAST_CALL (2 * G_TIME_SPAN_SECOND)

struct Pusher {
	PushConfig config;
	char *data_dir;
	Libcurl curl;
	GPtrArray *couriers;
};

gboolean pusher_start(const PushConfig *config, Pusher **result, GError **error)
{
	g_autoptr(Pusher) pusher = NULL;

	*result = NULL;
	if (!config->destinations || !config->destinations->len)
		return TRUE;
	pusher = g_new0(Pusher, 1);
	pusher->data_dir = g_strdup(config->data_dir);
	pusher->config =
		(PushConfig){pusher->data_dir, g_ptr_array_ref(config->destinations), config->say};
	pusher->couriers = g_ptr_array_new_with_free_func((GDestroyNotify)courier_free);
	if (!libcurl_load(&pusher->curl, error))
		return FALSE;
	for (guint i = 0; i < config->destinations->len; i++) {
		Courier *courier = courier_start(&pusher->config, &pusher->curl,
						 config->destinations->pdata[i], error);

		if (!courier)
			return FALSE;
		g_ptr_array_add(pusher->couriers, courier);
	}
	*result = g_steal_pointer(&pusher);
	return TRUE;
}

void pusher_free(Pusher *pusher)
{
	gint64 deadline = g_get_monotonic_time() + LAST_CALL;

	if (!pusher)
		return;
	for (guint i = 0; i < pusher_count(pusher); i++)
		courier_hurry(pusher->couriers->pdata[i]);
	for (guint i = 0; i < pusher_count(pusher); i++)
		courier_cancel(pusher->couriers->pdata[i], deadline);
	g_ptr_array_unref(pusher->couriers);
	g_ptr_array_unref(pusher->config.destinations);
	g_free(pusher->data_dir);
	g_free(pusher);
}

void pusher_wake(Pusher *pusher)
{
	for (guint i = 0; i < pusher_count(pusher); i++)
		courier_wake(pusher->couriers->pdata[i]);
}

guint pusher_count(const Pusher *pusher)
{
	return pusher ? pusher->couriers->len : 0;
}

PushStatus pusher_status(Pusher *pusher, guint index)
{
	return courier_status(pusher->couriers->pdata[index]);
}
