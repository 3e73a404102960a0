#!/usr/bin/env bash
# Makes a private authority, certificates, tokens and passwords, for compose or for Kubernetes.
# Needs openssl and gridward. Usage: make-secrets.sh FOLDER [NAME THAT CLIENTS USE]...
set -euo pipefail
folder=${1:?usage: make-secrets.sh FOLDER [NAME THAT CLIENTS USE]...}
shift
hash openssl gridward
# The folder keeps others out. The files are readable, because containers run as another user.
mkdir -m 700 "$folder"
cd "$folder"
umask 022

new_key=(-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -config /dev/null)
quietly() { local said; said=$("$@" 2>&1) || { echo "$said" >&2; return 1; }; }
secret() { printf -- '- name: %s\n  %s\n' "$@" >>kustomization.yaml; }

cat >kustomization.yaml <<END
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gridward
generatorOptions: {disableNameSuffixHash: true}
secretGenerator:
END

quietly openssl req "${new_key[@]}" -days 3650 -subj "/CN=Gridward authority" \
  -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign \
  -keyout ca.key -out ca.crt
secret ca "files: [ca.crt]"

for name in simulation training inference cascade monitor postgres minio services; do
  names="DNS:$name,DNS:$name.gridward.svc,DNS:localhost,IP:127.0.0.1"
  for extra in "$@"; do names+=",DNS:$extra"; done
  quietly openssl req "${new_key[@]}" -days 365 -subj "/CN=$name" -CA ca.crt -CAkey ca.key \
    -addext "subjectAltName=$names" -addext extendedKeyUsage=serverAuth \
    -keyout "$name.key" -out "$name.crt"
  chmod 644 "$name.key"
  [[ $name == services ]] || secret "$name-tls" "files: [tls.crt=$name.crt, tls.key=$name.key]"
done

for name in training inference cascade monitor; do
  gridward access add "$name" --role read --file access.toml >"$name.token"
  secret "$name-token" "files: [token=$name.token]"
done
gridward access add admin --role read --role run --role promote --role acknowledge \
  --file access.toml >admin.token
secret access "files: [access.toml]"

random() { openssl rand -hex 32; }
password=$(random) s3_key=$(openssl rand -hex 10) s3_secret=$(openssl rand -hex 20)
cat >stores.env <<END
GRIDWARD_DATABASE_URL=postgresql://gridward:$password@postgres:5432/gridward
GRIDWARD_S3_ACCESS_KEY=$s3_key
GRIDWARD_S3_SECRET_KEY=$s3_secret
END
echo "POSTGRES_PASSWORD=$password" >postgres.env
printf 'MINIO_ROOT_USER=%s\nMINIO_ROOT_PASSWORD=%s\n' "$s3_key" "$s3_secret" >minio.env
echo "RAY_AUTH_TOKEN=$(random)" >ray.env
for name in stores postgres minio ray; do secret "$name" "envs: [$name.env]"; done

echo "Made $folder. Clients need its ca.crt and admin.token. Keep ca.key off the servers."
