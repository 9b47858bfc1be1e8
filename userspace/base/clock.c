#include "base/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "base/fd.h"
#include "base/tsc.h"

#define HISTORY 256
#define PAIR_SPACING (250 * MILLISECOND)
#define MIN_STEP (200 * MICROSECOND)
#define CALIBRATION (10 * MILLISECOND)
#define INITIAL_TIME_NAMESPACE 0xeffffffaU /* its inode, PROC_TIME_INIT_INO */

/* What another clock read at a monotonic time, give or take `error`. */
typedef struct {
	guint64 time, value;
	gint64 error;
} Pair;

/*
 * One clock's recent pairs, oldest first. The wall clock, TAI and BOOTTIME are slewed along with
 * CLOCK_MONOTONIC, so they need a pair only where they jump. The others drift, and need many.
 */
typedef struct {
	clockid_t clock;
	guint length;
	Pair pairs[HISTORY];
} Track;

struct Clocks {
	ClockShift shift;
	Fd timer;
	Track wall, tai, boot, raw, tsc;
	Track leap; /* its offsets are the whole seconds by which TAI is ahead of the wall clock */
	TscScale scale;
	TscRate rate; /* 0 Hz until it is needed */
};

static ino_t namespace_of(const char *process, const char *kind)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/ns/%s", process, kind);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

/* The file describes the namespace that the process's children will get, not always its own. */
static gboolean read_shift(const char *process, ino_t wanted, ClockShift *shift)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/timens_offsets", process);
	g_autofree char *text = NULL;
	gint64 parts[4];

	if (namespace_of(process, "time_for_children") != wanted ||
	    !g_file_get_contents(path, &text, NULL, NULL))
		return FALSE;

	char *at = text;

	for (guint i = 0; i < G_N_ELEMENTS(parts); i++) {
		at += strcspn(at, "-0123456789");
		parts[i] = g_ascii_strtoll(at, &at, 10);
	}
	*shift = (ClockShift){parts[0] * SECOND + parts[1], parts[2] * SECOND + parts[3]};
	return TRUE;
}

gboolean clock_shift_of(pid_t pid, ClockShift *shift)
{
	g_autofree char *process = pid ? g_strdup_printf("%d", pid) : g_strdup("self");
	ino_t own = namespace_of(process, "time");

	*shift = (ClockShift){0};
	if (!own) /* which is also how a kernel without time namespaces looks */
		return namespace_of(process, "mnt") != 0;
	if (own == INITIAL_TIME_NAMESPACE || read_shift(process, own, shift))
		return TRUE;

	/* It has unshared a namespace without entering it. Its own may be one that we are near. */
	g_autofree char *parent = g_strdup_printf("%d", getppid());

	return read_shift("self", own, shift) || read_shift(parent, own, shift);
}

static gint64 shift_for(const ClockShift *shift, clockid_t clock)
{
	if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW)
		return shift->monotonic;
	return clock == CLOCK_BOOTTIME ? shift->boottime : 0;
}

static guint64 read_clock(const Clocks *clocks, clockid_t clock)
{
	struct timespec now;

	if (clock == CLOCK_ID_TSC)
		return tsc_read();
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec - shift_for(&clocks->shift, clock);
}

guint64 clocks_now(const Clocks *clocks)
{
	return read_clock(clocks, CLOCK_MONOTONIC);
}

/* The tightest of a few tries, since any one may be interrupted. */
static Pair read_pair(const Clocks *clocks, clockid_t clock)
{
	Pair best = {.error = G_MAXINT64};

	for (int i = 0; i < 4 && best.error > MICROSECOND / 4; i++) {
		guint64 before = clocks_now(clocks);
		guint64 value = read_clock(clocks, clock);
		gint64 error = (gint64)(clocks_now(clocks) - before) / 2 + 1;

		if (error < best.error)
			best = (Pair){before + error, value, error};
	}
	return best;
}

static Pair *last_pair(Track *track)
{
	return &track->pairs[track->length - 1];
}

static void add_pair(Track *track, Pair pair)
{
	if (track->length == HISTORY)
		memmove(track->pairs, track->pairs + 1, --track->length * sizeof(Pair));
	track->pairs[track->length++] = pair;
}

static gint64 offset_of(const Pair *pair)
{
	return (gint64)(pair->value - pair->time);
}

static void follow_jumps(Clocks *clocks, Track *track)
{
	Pair pair = read_pair(clocks, track->clock);

	if (track->length) {
		Pair *last = last_pair(track);

		if (ABS(offset_of(&pair) - offset_of(last)) <=
		    pair.error + last->error + MICROSECOND)
			return;
	}
	add_pair(track, pair);
	/* BOOTTIME jumps over a suspend, during which the TSC may have run on or been reset. */
	if (track == &clocks->boot) {
		clocks->tsc.length = 0;
		add_pair(&clocks->tsc, read_pair(clocks, CLOCK_ID_TSC));
	}
}

static void follow_drift(const Clocks *clocks, Track *track)
{
	Pair pair = read_pair(clocks, track->clock);

	/* The newest pair is provisional until it is far enough from the one before. */
	if (track->length >= 2 && last_pair(track)->time - last_pair(track)[-1].time < PAIR_SPACING)
		track->length--;
	add_pair(track, pair);
}

/* adjtimex() would tell, but a service's seccomp filter often forbids it. */
static void follow_leaps(Clocks *clocks)
{
	guint64 before = read_clock(clocks, CLOCK_REALTIME), tai = read_clock(clocks, CLOCK_TAI);
	guint64 spread = read_clock(clocks, CLOCK_REALTIME) - before, now = clocks_now(clocks);
	gint64 ahead = (gint64)(tai - before) / SECOND * SECOND;

	if (!clocks->leap.length ||
	    (spread < MILLISECOND && offset_of(last_pair(&clocks->leap)) != ahead))
		add_pair(&clocks->leap, (Pair){now, now + ahead, 0});
}

static void arm_timer(const Clocks *clocks)
{
	const struct itimerspec never = {.it_value.tv_sec = G_MAXINT64 / SECOND - 1};

	timerfd_settime(clocks->timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

void clocks_refresh(Clocks *clocks)
{
	guint64 expirations;

	/* Before the readings, so that no step falls between the two. */
	if (read(clocks->timer, &expirations, sizeof(expirations)) < 0 && errno == ECANCELED)
		arm_timer(clocks);
	follow_jumps(clocks, &clocks->wall);
	follow_jumps(clocks, &clocks->tai);
	follow_jumps(clocks, &clocks->boot);
	follow_leaps(clocks);
	follow_drift(clocks, &clocks->raw);
	follow_drift(clocks, &clocks->tsc);
}

Clocks *clocks_new(void)
{
	Clocks *clocks = g_new0(Clocks, 1);

	clock_shift_of(0, &clocks->shift);
	clocks->timer = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
	clocks->wall.clock = CLOCK_REALTIME;
	clocks->tai.clock = CLOCK_TAI;
	clocks->boot.clock = CLOCK_BOOTTIME;
	clocks->raw.clock = CLOCK_MONOTONIC_RAW;
	clocks->tsc.clock = CLOCK_ID_TSC;
	arm_timer(clocks);
	clocks_refresh(clocks);
	return clocks;
}

Clocks *clocks_copy(const Clocks *clocks)
{
	Clocks *copy = g_memdup2(clocks, sizeof(*clocks));

	copy->timer = -1;
	return copy;
}

void clocks_free(Clocks *clocks)
{
	if (!clocks)
		return;
	fd_close(&clocks->timer);
	g_free(clocks);
}

int clocks_fd(const Clocks *clocks)
{
	return clocks->timer;
}

static gint64 reading_at(const Track *track, guint64 time)
{
	guint i = track->length - 1;

	while (i > 0 && track->pairs[i].time > time)
		i--;
	return (gint64)time + offset_of(&track->pairs[i]);
}

gint64 clocks_wall(const Clocks *clocks, guint64 time)
{
	return reading_at(&clocks->wall, time);
}

gint64 clocks_wall_by_tai(const Clocks *clocks, guint64 time, guint64 tai)
{
	gint64 wall = clocks_wall(clocks, time);
	gint64 exact = (gint64)tai - (reading_at(&clocks->leap, time) - (gint64)time);

	/* The sample's two readings are a little apart, and that must not reorder wall times. */
	return tai && ABS(exact - wall) > MIN_STEP ? exact : wall;
}

TscRate clocks_tsc_rate(Clocks *clocks)
{
	if (clocks->rate.hz > 0)
		return clocks->rate;
	if (tsc_scale_from_kernel(&clocks->scale)) {
		clocks->rate = (TscRate){tsc_scale_hz(&clocks->scale), FALSE};
		return clocks->rate;
	}

	Pair first = clocks->tsc.pairs[0];
	gint64 age = (gint64)(clocks_now(clocks) - first.time);

	if (age < CALIBRATION)
		g_usleep((CALIBRATION - age) / MICROSECOND);

	Pair now = read_pair(clocks, CLOCK_ID_TSC);

	clocks->scale = (TscScale){0};
	clocks->rate = (TscRate){
		1e9 * (double)(now.value - first.value) / (double)(now.time - first.time), TRUE};
	return clocks->rate;
}

/* Stamps are foreign, so the result is held between the boot and the far future. */
static guint64 time_after(const Pair *pair, guint64 stamp, double nanoseconds_per_unit)
{
	double units = stamp >= pair->value ? (double)(stamp - pair->value)
					    : -(double)(pair->value - stamp);
	double elapsed = units * nanoseconds_per_unit;

	if (elapsed <= -(double)pair->time)
		return 0;
	return pair->time + (gint64)MIN(elapsed, 0x1p62);
}

/* After a step back the clock reads the same twice. The later time that has passed is taken. */
static guint64 convert_jumping(Clocks *clocks, Track *track, guint64 stamp)
{
	follow_jumps(clocks, track);

	guint64 end = clocks_now(clocks);

	for (guint i = track->length; i-- > 0;) {
		const Pair *pair = &track->pairs[i];
		guint64 time = time_after(pair, stamp, 1);

		if ((time >= pair->time || i == 0) && time <= end + pair->error)
			return time;
		end = pair->time;
	}
	/* It is from between a jump and our noticing it, or from the future. */
	return time_after(last_pair(track), stamp, 1);
}

static guint64 convert_drifting(Clocks *clocks, Track *track, guint64 stamp)
{
	if (stamp > last_pair(track)->value)
		follow_drift(clocks, track);

	const Pair *pair = last_pair(track);

	while (pair > track->pairs && pair->value > stamp)
		pair--;
	if (pair->value <= stamp && pair < last_pair(track))
		return time_after(pair, stamp,
				  (double)(pair[1].time - pair->time) /
					  (double)(pair[1].value - pair->value));
	return time_after(pair, stamp,
			  track == &clocks->tsc ? 1e9 / clocks_tsc_rate(clocks).hz : 1);
}

gboolean clocks_convert(Clocks *clocks, clockid_t clock, const ClockShift *shift, guint64 stamp,
			guint64 *time)
{
	gint64 ahead = shift_for(shift ? shift : &clocks->shift, clock);

	stamp = ahead > 0 && stamp < (guint64)ahead ? 0 : stamp - ahead;
	switch (clock) {
	case CLOCK_MONOTONIC:
		*time = stamp;
		return TRUE;
	case CLOCK_REALTIME:
		*time = convert_jumping(clocks, &clocks->wall, stamp);
		return TRUE;
	case CLOCK_TAI:
		*time = convert_jumping(clocks, &clocks->tai, stamp);
		return TRUE;
	case CLOCK_BOOTTIME:
		*time = convert_jumping(clocks, &clocks->boot, stamp);
		return TRUE;
	case CLOCK_MONOTONIC_RAW:
		*time = convert_drifting(clocks, &clocks->raw, stamp);
		return TRUE;
	case CLOCK_ID_TSC:
		*time = convert_drifting(clocks, &clocks->tsc, stamp);
		return TRUE;
	case CLOCK_ID_PERF:
		clocks_tsc_rate(clocks);
		if (!clocks->scale.has_zero)
			return FALSE;
		*time = convert_drifting(clocks, &clocks->tsc,
					 tsc_scale_ticks(&clocks->scale, stamp));
		return TRUE;
	default:
		return FALSE;
	}
}
