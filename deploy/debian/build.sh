#!/bin/sh
# build.sh VERSION BUILD packs what `make install` installs as BUILD/smolder_VERSION_ARCH.deb.
# `make deb` runs it from the top of the checkout, with MAINTAINER set.
set -eu
umask 022
version=$1
build=$2
stage=$build/deb

rm -rf "$stage"
mkdir -p "$stage"
make -s install-files BUILD="$build" DESTDIR="$stage/root" PREFIX=/usr
cp -R deploy/debian "$stage"
cp LICENSE "$stage/debian/copyright"
cat >>"$stage/debian/copyright" <<EOF

The BPF programs may also be used under the GNU General Public License, version 2, which is in
/usr/share/common-licenses/GPL-2.
EOF
seconds=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
cat >"$stage/debian/changelog" <<EOF
smolder ($version) unstable; urgency=medium

  * Package version $version.

 -- $MAINTAINER  $(date -uRd "@$seconds")
EOF
awk '{ print } /^Source:/ { print "Maintainer: " ENVIRON["MAINTAINER"] }' \
	deploy/debian/control >"$stage/debian/control"

cd "$stage"
MAKEFLAGS='' dpkg-buildpackage --build=binary --no-sign --no-pre-clean >build.log 2>&1 || {
	cat build.log >&2
	exit 1
}
echo "Wrote $build/smolder_${version}_$(dpkg --print-architecture).deb"
