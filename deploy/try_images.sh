#!/bin/sh
# Builds the images with podman, runs them read-only on loopback, and does the main job
# against them with the `ostend` on PATH. BASE names another base image, and PODMAN another command.
set -eu
cd "$(dirname "$0")/.."
podman=${PODMAN:-podman}
work=$(mktemp -d)
started=""
trap '[ -z "$started" ] || $podman rm --force --volumes --time 5 $started > /dev/null; rm -r "$work"' EXIT
chmod 755 "$work"
python3 deploy/make_secrets.py "$work"

port=17350
for service in phoneme segment shape lexicon fusion; do
    port=$((port + 1))
    $podman build --quiet --layers --format docker --network host -f deploy/Dockerfile -t "ostend-$service" \
        ${BASE:+--build-arg BASE=$BASE} --build-arg SERVICE=$service . > /dev/null
    began=$(date +%s.%N)
    id=$($podman run --detach --network host --read-only --cap-drop ALL --volume /data --no-healthcheck \
        --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 --volume "$work:/secrets:ro" \
        -e OSTEND_LISTEN=127.0.0.1:$port -e OSTEND_METRICS=127.0.0.1:$((port + 1000)) \
        -e OSTEND_TOKENS=/secrets/tokens.toml -e OSTEND_PHONEME=127.0.0.1:17351 \
        -e OSTEND_SEGMENT=127.0.0.1:17352 -e OSTEND_SHAPE=127.0.0.1:17353 "ostend-$service")
    started="$started $id"
    until $podman logs "$id" 2>&1 | grep -q '"serving"'; do
        [ "$($podman inspect --format '{{.State.Running}}' "$id")" = true ] || { $podman logs "$id"; exit 1; }
        sleep 0.2
    done
    seconds=$(awk "BEGIN { printf \"%.1f\", $(date +%s.%N) - $began }")
    $podman exec "$id" python -m ostend_services.runtime.probe
    bytes=$($podman image inspect --format '{{.Size}}' "ostend-$service")
    echo "$service: $((bytes / 1000000)) MB, ready in $seconds s"
done

lesson=services/ostend_services/commands/lesson
OSTEND_TOKEN=$(cat "$work/token")
export OSTEND_TOKEN OSTEND_SERVER=127.0.0.1:17354
ostend learn $lesson/events.csv
ostend listen $lesson/new/his-rocket-went-up-very-fast.opus
ostend look $lesson/new/rocket.jpg
ostend fusion classify $lesson/new/his-rocket-went-up-very-fast.opus --server 127.0.0.1:17355

$podman build --quiet --layers --format docker --network host -f deploy/Dockerfile -t ostend-studio \
    ${BASE:+--build-arg BASE=$BASE} --build-arg SERVICE=studio . > /dev/null
id=$($podman run --detach --network host --read-only --cap-drop ALL --no-healthcheck \
    --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 -e OSTEND_TOKEN -e OSTEND_SERVER \
    ostend-studio ostend studio --no-browser --listen 127.0.0.1:17360)
started="$started $id"
curl --silent --show-error --fail --noproxy '*' --retry 10 --retry-connrefused http://127.0.0.1:17360/ | grep '<title>'
