# usage: sh -c SCRIPT sh LOADS_IMAGES [PROGRAM]
#
# Runs Chromium with the DevTools protocol on standard input and output. Its log goes out only when
# it has ended, so the two never mix.
# shellcheck shell=sh
loads_images=$1
shift
[ $# -gt 0 ] || set -- chromium chromium-browser google-chrome google-chrome-stable chromium-headless-shell chrome-headless-shell
for name; do program=$(command -v "$name") && break; done
[ -n "$program" ] || exit 127

# The jail is the sandbox, and lets nothing make the namespaces for another. Loopback must not go
# around the proxy, and WebRTC's UDP has nowhere to go. Updates are looked for whatever the switches
# say, so they are sent to a port that Chromium refuses to use. Its temp folder is
# relative, because it holds a Unix socket, whose path must be short.
TMPDIR=. "$program" --headless --remote-debugging-pipe --user-data-dir=profile --no-sandbox --no-zygote \
    --proxy-server="${http_proxy:?}" --proxy-bypass-list='<-loopback>' --disable-quic \
    --force-webrtc-ip-handling-policy=disable_non_proxied_udp \
    --disable-gpu --disable-dev-shm-usage --disable-crash-reporter --disable-breakpad \
    --no-first-run --no-default-browser-check --no-pings --password-store=basic --mute-audio \
    --disable-background-networking --disable-component-update --disable-sync --disable-extensions \
    --component-updater=url-source=http://0.0.0.0:1/ \
    --disable-default-apps --disable-domain-reliability --disable-client-side-phishing-detection \
    --disable-features=Translate,OptimizationHints,MediaRouter,AutofillServerCommunication,NetworkTimeServiceQuerying,HttpsUpgrades \
    --blink-settings=imagesEnabled="$loads_images" about:blank 3<&0 4>&1 </dev/null >log 2>&1
status=$?
grep -v crashpad log | tail -n 5
[ "$status" != 127 ] || status=1
exit "$status"
