#!/bin/sh
# Validates the Compose file, and submits the manifests to a real API server that has no nodes.
# Needs docker-compose, kubectl, kube-apiserver, etcd and openssl. Everything stays on loopback.
set -eu
cd "$(dirname "$0")/.."
docker-compose config --quiet

work=$(mktemp -d)
started=""
trap 'kill -9 $started; wait; rm -r "$work"' EXIT
openssl genrsa -out "$work/key" 2048 2> /dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" > "$work/tokens"
etcd --data-dir "$work/etcd" --listen-client-urls http://127.0.0.1:17379 --listen-peer-urls http://127.0.0.1:17380 \
    --advertise-client-urls http://127.0.0.1:17379 2> /dev/null &
started=$!
kube-apiserver --etcd-servers http://127.0.0.1:17379 --bind-address 127.0.0.1 --secure-port 17443 \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir "$work" \
    --token-auth-file "$work/tokens" --service-account-issuer https://ostend.test \
    --service-account-key-file "$work/key" --service-account-signing-key-file "$work/key" 2> "$work/log" &
started="$started $!"

k() {
    KUBECONFIG=/dev/null NO_PROXY=127.0.0.1 kubectl --server https://127.0.0.1:17443 --cache-dir "$work" \
        --certificate-authority "$work/apiserver.crt" --token "$token" "$@"
}
tries=0
until k create namespace ostend > /dev/null 2>&1; do
    [ $((tries += 1)) -lt 60 ] || { tail "$work/log"; exit 1; }
    sleep 1
done
k label namespace ostend pod-security.kubernetes.io/warn=restricted
k apply --namespace ostend --validate=strict --warnings-as-errors --kustomize deploy/kubernetes
