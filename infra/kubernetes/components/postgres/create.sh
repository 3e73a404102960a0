# Makes the database, whole or not at all, with an owner that is no superuser.
set -eu
if [ ! -d "$PGDATA" ]; then
  rm -rf "$PGDATA.new"
  initdb --pgdata="$PGDATA.new" --username=postgres --encoding=UTF8 --auth=reject --data-checksums
  postgres --single -D "$PGDATA.new" -c exit_on_error=on postgres <<END
CREATE ROLE gridward LOGIN PASSWORD '$(printf %s "$POSTGRES_PASSWORD" | sed "s/'/''/g")'
CREATE DATABASE gridward OWNER gridward
END
  mv "$PGDATA.new" "$PGDATA"
fi
chmod 700 "$PGDATA" # mounting the volume may have opened it to the group
