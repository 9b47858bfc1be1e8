#!/busybox/sh
# A guest's first process. It borrows its files from the host, then runs each job whose folder
# the host names on the console. The variables come from /settings, which guests.py writes.
# shellcheck shell=dash disable=SC1091,SC2154
set -e
export PATH=/busybox

if [ "$1" != serve ]; then
	. /settings
	mkdir -p /proc /new
	mount -t proc proc /proc
	for module in /modules/*; do
		insmod "$module"
	done
	mount -t tmpfs -o mode=755 root /new
	cp -a /busybox /init /new
	cd /new
	mkdir -p dev host proc root run sys tmp var/lib "./$shared"
	chmod 1777 tmp
	ln -s usr/bin usr/lib usr/lib64 usr/sbin .
	options=trans=virtio,version=9p2000.L,msize=512000
	mount -t 9p -o $options,ro,cache=loose host host
	borrow() {
		mkdir -p "./$2"
		mount -o bind "host$1" "./$2"
	}
	borrow "$system/usr" usr
	borrow "$system/etc" etc
	borrow "$checkout" "$checkout"
	borrow "$build" "$build"
	borrow "$cache" "$cache"
	mount -t 9p -o $options shared "./$shared"
	exec switch_root /new /init serve
fi

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs dev /dev
ln -s /proc/self/fd /dev/fd
ip link set lo up
stty -echo
set +e
echo "guest is ready"
while read -r job; do
	(
		# Not busybox's shell, which prefers its own applets to the programs on PATH.
		setsid /bin/sh "$job/command" </dev/null >"$job/stdout" 2>"$job/stderr"
		echo $? >"$job/status"
	) 2>/dev/null &
done
