#!/bin/sh
# packages.sh check GROUP...     names what is missing, with the command that installs it
# packages.sh install GROUP...   installs what is missing; only root is asked to
# The groups are in packages.txt.
set -eu

PATH=$PATH:/usr/sbin:/sbin
action=$1
shift
groups=" $* "
table=$(dirname "$0")/packages.txt

has() {
	name=${1#*:}
	case $1 in
	module:*) "${PKG_CONFIG:-pkg-config}" --exists "${name%>=*}" ;;
	program:*) command -v "$name" ;;
	header:*) echo "#if !__has_include(<$name>)
#error
#endif" | ${CC:-cc} -E - ;;
	on:*) ! grep -x "VERSION_CODENAME=$name" /etc/os-release || has "package:$package" ;;
	package:*) dpkg-query -Wf '${db:Status-Status}\n' "$name" | grep -x installed ;;
	esac >/dev/null 2>&1
}

list_missing() {
	while read -r group package probes; do
		case $groups in *" $group "*) ;; *) continue ;; esac
		for probe in ${probes:-package:$package}; do
			has "$probe" || echo "$package"
		done
	done <"$table"
}

list_too_old() {
	grep -o 'module:[^ ]*>=[^ ]*' "$table" | while IFS=':>=' read -r _ name _ least; do
		found=$("${PKG_CONFIG:-pkg-config}" --modversion "$name" 2>/dev/null) || continue
		"${PKG_CONFIG:-pkg-config}" --atleast-version="$least" "$name" ||
			echo "smolder needs $name $least or later, and this host has $found."
	done
}

too_old=$(list_too_old)
if [ -n "$too_old" ]; then
	cat >&2 <<EOF
$too_old
On Debian 12, "make portable" builds a program that needs none of these libraries.
EOF
	exit 1
fi

missing=$(list_missing | sort -u | xargs)
[ -n "$missing" ] || exit 0

if [ "$action" = install ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
	echo "Installing $missing"
	# One broken third-party source fails the update, though Debian's own lists are in.
	apt-get -qq update || true
	# shellcheck disable=SC2086 # one word for each package
	DEBIAN_FRONTEND=noninteractive exec apt-get -qq -o DPkg::Lock::Timeout=600 -o DPkg::Use-Pty=0 \
		install --no-install-recommends $missing
fi
cat >&2 <<EOF
Some packages are missing. On Debian this installs them:

    sudo apt-get install --no-install-recommends $missing

EOF
exit 1
