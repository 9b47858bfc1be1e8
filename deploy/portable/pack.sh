#!/bin/sh
# pack.sh VERSION ARCH BUILD [TREE] packs BUILD/portable/smolder as a tarball in BUILD. Its libraries
# came from the Debian in TREE, or from this one. `make portable` runs it, with CC set.
set -eu
umask 022
name=smolder-$1-linux-$2
build=$3
tree=${4:-}
stage=$build/portable/$name
doc=$stage/share/doc/smolder

rm -rf "$stage"
install -Dt "$stage/bin" "$build/portable/smolder"
install -m644 -Dt "$doc/relink" "$build/portable/smolder.o"
$($CC -print-prog-name=strip) --strip-debug "$stage/bin/smolder" "$doc/relink/smolder.o"
install -m644 -Dt "$stage/lib/smolder" "$build/libsmolder-heap.so"
[ ! -e "$build/libsmolder-jvmti.so" ] ||
	install -m644 -Dt "$stage/lib/smolder" "$build/libsmolder-jvmti.so"
mkdir -p "$stage/lib/systemd/system" "$doc/licenses"
sed 's|/usr/bin/smolder|/usr/local/bin/smolder|' deploy/systemd/smolder.service \
	>"$stage/lib/systemd/system/smolder.service"
cp -R README.md LICENSE docs deploy/systemd/agent.conf "$doc"

if find "$stage/bin" "$stage/lib" -type f ! -name '*.service' -exec readelf -W --dyn-syms {} + |
	grep -E 'GLIBC_2\.(3[5-9]|[4-9][0-9])' >&2; then
	echo "RHEL 9's glibc 2.34 lacks these symbols. Run make portable on Debian 12." >&2
	exit 1
fi

libraries=$(grep -oE '/lib[^/ ]+\.a\(' "$build/portable/smolder.map" | sed 's|^/lib||; s|\.a($||' |
	grep -vxE 'gcc|c_nonshared' | sort -u)
for library in $libraries; do
	package=$(awk -v library="$library" '$1 == library { print $2 }' deploy/portable/licenses.txt)
	cp "$tree/usr/share/doc/${package:?add lib$library.a to deploy/portable/licenses.txt}/copyright" \
		"$doc/licenses/$package"
done
grep -ohE 'common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$doc"/licenses/* | sort -u |
	while read -r text; do
		[ ! -e "$tree/usr/share/$text" ] || install -m644 -Dt "$doc/licenses/common-licenses" \
			"$tree/usr/share/$text"
	done
cat >"$doc/licenses/README" <<EOF
bin/smolder holds unchanged libraries from Debian 12. Each file here is named for a package and
gives its terms; "apt-get source PACKAGE" on Debian 12 gets its source.

GLib, elfutils, libiberty and libseccomp are under the LGPL. To use other builds of them or of the
rest, link the program again:

    cc -o smolder ../relink/smolder.o $(echo "$libraries" | sed 's/^/-l/' | xargs) -lm
EOF

tar -C "$build/portable" --owner=0 --group=0 --sort=name -czf "$build/$name.tar.gz" "$name"
echo "Wrote $build/$name.tar.gz"
