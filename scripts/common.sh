# shellcheck shell=bash
# Shared by the scripts in this directory, which source it. They run from the top of the tree.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Debian's tools first: another Python on PATH would not see Debian's modules.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH
export PYTHONDONTWRITEBYTECODE=1

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

need_root() {
	[ "$(id -u)" = 0 ] || die "tracing the kernel needs root: run this with sudo"
}

# Under sudo, what is built still belongs to whoever owns the checkout.
as_owner() {
	if [ "$(id -u)" = 0 ] && [ ! -O . ]; then
		setpriv --reuid="$(stat -c %u .)" --regid="$(stat -c %g .)" --clear-groups "$@"
	else
		"$@"
	fi
}

# packages_for PURPOSE...
packages_for() {
	local purpose
	for purpose; do
		sed -n "s/^$purpose //p" scripts/packages
	done | tr ' ' '\n' | sort -u
}

# The tests start servers of their own, on loopback. The packages' services must start neither
# now nor at the next boot.
install_without_services() (
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'rm -f $policy' EXIT
		printf '#!/bin/sh\nexit 101\n' > $policy
		chmod +x $policy
	fi
	apt-get -qq update || true # one broken source need not stop the rest
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@" || return
	for package; do
		if [ -e "/lib/systemd/system/$package.service" ]; then
			DPKG_MAINTSCRIPT_PACKAGE=$package deb-systemd-helper disable "$package.service"
		fi
	done
)

# need_packages PURPOSE...: installs what scripts/packages lists, or says what is missing.
need_packages() {
	local package missing=()
	if ! command -v dpkg-query > /dev/null; then
		echo "This is not Debian. Going on, if you have the equivalents of:" >&2
		packages_for "$@" | xargs >&2
		return
	fi
	for package in $(packages_for "$@"); do
		[[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2> /dev/null) == ?i* ]] ||
			missing+=("$package")
	done
	[ ${#missing[@]} != 0 ] || return 0
	echo "Installing ${missing[*]}"
	if [ "$(id -u)" != 0 ] || ! install_without_services "${missing[@]}" > /dev/null; then
		die "cannot install packages here. These are missing: ${missing[*]}"
	fi
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || {
		echo "$output" >&2
		return 1
	}
}

bootstrap() {
	[ -x configure ] || quietly as_owner autoreconf --install
}

# configure_in DIR [OPTION...]: keeps an earlier configuration, which make brings up to date.
configure_in() {
	local dir=$1
	shift
	as_owner mkdir -p "$dir"
	[ -e "$dir/Makefile" ] || (cd "$dir" && as_owner ../configure --quiet "$@")
}

# make_in DIR [TARGET...]
make_in() {
	as_owner make --silent --no-print-directory --jobs="$(nproc)" -C "$@"
}
