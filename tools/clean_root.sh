#!/usr/bin/env bash
# Build an autograder zip for real in a minimal Debian root, then grade an upload there. Needs root and debootstrap.
# Usage: clean_root.sh ZIP UPLOAD_FOLDER. Fails unless the upload gets full marks. ROOT=FOLDER keeps the root.
set -euo pipefail
root="${ROOT:-$(mktemp -d)}"
[ -n "${ROOT:-}" ] || trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase --include=python3,ca-certificates bookworm "$root" >/dev/null

# The root reaches the network as this machine does, and pip finds the same local wheels.
mkdir -p "$root/usr/local/share/ca-certificates" "$root"/autograder/{submission,results}
cp -L /etc/hosts /etc/resolv.conf "$root/etc/"
cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
[ ! -d "${PIP_FIND_LINKS:-}" ] || cp -rL --parents "$PIP_FIND_LINKS"/torch-* "$root"
inside() {
    unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" env -i LC_ALL=C.UTF-8 HOME=/root \
        PATH=/usr/sbin:/usr/bin:/sbin:/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
        PIP_CERT=/etc/ssl/certs/ca-certificates.crt PIP_FIND_LINKS="${PIP_FIND_LINKS:-}" "$@"
}

python3 -m zipfile -e "$1" "$root/autograder/source"
install "$root/autograder/source/run_autograder" "$root/autograder/"
inside bash /autograder/source/setup.sh
[ ! -e "$root/autograder/source/solution" ]

cp -r "$2"/. "$root/autograder/submission/"
echo '{}' > "$root/autograder/submission_metadata.json"
inside /autograder/run_autograder
inside python3 -c '
import json
results = json.load(open("/autograder/results/results.json"))
raise SystemExit(results["score"] < results["extra_data"]["max_score"])'
echo "setup.sh and run_autograder work in a clean root."
