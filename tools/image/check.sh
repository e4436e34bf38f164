# What tools/test-image runs in the image, with the image's own user and environment.
set -eu

fail() {
  echo "The image failed: $1" >&2
  exit 1
}

[ "$(id -u)" != 0 ] || fail "it runs as root"
[ ! -e /src ] || fail "it holds the source or the toolchain"
[ ! -w "$(command -v plexus)" ] || fail "its user can change the program"
[ -s /etc/ssl/certs/ca-certificates.crt ] || fail "it has no CA certificates"
mktemp >/dev/null || fail "uploads cannot spool in $TMPDIR"
mkdir -p "$HF_HOME" || fail "models cannot be downloaded into $HF_HOME"

demo=/opt/plexus/demo/gemma4-digits
heard=$(plexus transcribe --model "$demo" "$demo/sample.wav" </dev/null)
[ "$heard" = "three one four one five" ] || fail "it heard \"$heard\" in the demo's sample"
echo "As $(id -un), heard: $heard"

plugin=/opt/plexus/lib/libplexus_cuda.so
[ -e $plugin ] || exit 0
if ldd /opt/plexus/lib/libcu* /opt/plexus/lib/libnv* $plugin | grep 'not found'; then
  fail "the CUDA libraries do not all resolve"
fi
# Naming the plug-in loads it even without a driver, and only CUDA's own answer mentions one.
answer=$(plexus transcribe --model "$demo" "$demo/sample.wav" --device cuda --cuda-plugin $plugin 2>&1) || :
case $answer in
  *"no NVIDIA driver is installed" | *"$heard") echo "With --device cuda: $answer" ;;
  *) fail "with --device cuda it says: $answer" ;;
esac
