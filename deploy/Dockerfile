# One image for each service, and for the studio. From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg SERVICE=phoneme -t ostend-phoneme .
ARG BASE=python:3.12-slim

FROM ${BASE} AS base
ENV PYTHONPATH=/app PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1 PIP_NO_CACHE_DIR=1
# numba keys its cache on the processor. Naming a baseline lets the image's cache serve anywhere.
RUN case "$(uname -m)" in x86_64) cpu=x86-64-v3 ;; *) cpu=generic ;; esac \
    && echo "export NUMBA_CPU_NAME=$cpu NUMBA_CPU_FEATURES= NUMBA_CACHE_DIR=/tmp/numba" > /etc/ostend.env \
    && python3 -m venv /venv
ENV PATH=/venv/bin:$PATH

# Installs everything once, to build the package, compile its loops, and fix the versions.
FROM base AS build
WORKDIR /source
COPY clients/python/requirements.txt client.txt
COPY services/requirements requirements
COPY clients/web/requirements.txt requirements/studio.txt
RUN pip install --quiet --no-compile -r client.txt $(for name in runtime postgres phoneme segment shape lexicon fusion studio; \
        do echo "-r requirements/$name.txt"; done) \
    && pip freeze > /versions.txt
COPY . .
RUN pip install --quiet --no-deps --target /app . \
    && . /etc/ostend.env \
    && python -m ostend_services.commands.warming

FROM base
ARG SERVICE
COPY --from=build /versions.txt /source/client.txt /source/requirements /requirements/
RUN cd /requirements \
    && pip install --quiet -c versions.txt -r client.txt -r runtime.txt -r "$SERVICE.txt" \
        $(grep -q sqlalchemy "$SERVICE.txt" && echo -r postgres.txt) \
    && install -d -o 10001 -g 10001 -m 700 /data \
    && install -d -o 10001 -g 10001 -m 755 /secrets \
    && printf '%s\n' '#!/bin/sh' '. /etc/ostend.env' 'cp -rn /opt/numba/. /tmp/numba' 'exec python -m ostend "$@"' \
        > /usr/local/bin/ostend \
    && chmod +x /usr/local/bin/ostend
COPY --from=build /app /app
COPY --from=build /tmp/numba /opt/numba
USER 10001:10001
ENV SERVICE=$SERVICE OSTEND_HOME=/data OSTEND_LISTEN=0.0.0.0:7350 OSTEND_METRICS=0.0.0.0:8350
EXPOSE 7350 8350
HEALTHCHECK --interval=10s --start-period=20s CMD ["python", "-m", "ostend_services.runtime.probe"]
CMD ["sh", "-c", "exec ostend serve $SERVICE"]
