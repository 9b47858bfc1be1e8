#include "push/push.h"

#include "push/sender.h"

#define LAST_CALL (2 * G_TIME_SPAN_SECOND)

struct Pusher {
	PushConfig config;
	char *data_dir;
	Libcurl curl;
	GPtrArray *senders;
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
	pusher->senders = g_ptr_array_new_with_free_func((GDestroyNotify)sender_free);
	if (!libcurl_load(&pusher->curl, error))
		return FALSE;
	for (guint i = 0; i < config->destinations->len; i++) {
		Sender *sender = sender_start(&pusher->config, &pusher->curl,
					      config->destinations->pdata[i], error);

		if (!sender)
			return FALSE;
		g_ptr_array_add(pusher->senders, sender);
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
		sender_hurry(pusher->senders->pdata[i]);
	for (guint i = 0; i < pusher_count(pusher); i++)
		sender_cancel(pusher->senders->pdata[i], deadline);
	g_ptr_array_unref(pusher->senders);
	g_ptr_array_unref(pusher->config.destinations);
	g_free(pusher->data_dir);
	g_free(pusher);
}

void pusher_wake(Pusher *pusher)
{
	for (guint i = 0; i < pusher_count(pusher); i++)
		sender_wake(pusher->senders->pdata[i]);
}

guint pusher_count(const Pusher *pusher)
{
	return pusher ? pusher->senders->len : 0;
}

PushStatus pusher_status(Pusher *pusher, guint index)
{
	return sender_status(pusher->senders->pdata[index]);
}
