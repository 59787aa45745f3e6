# Kafka and Postgres are your own. First set the image below, edit fluxbroker.toml and
# data.yaml, and run:
#   kubectl create secret generic fluxbroker --from-env-file secrets.env
# where secrets.env has FLUXBROKER_DATABASE_URL and, if needed,
# FLUXBROKER_KAFKA_OPTIONS__SASL_PASSWORD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [data.yaml, worker.yaml, web.yaml]
images:
  - {name: fluxbroker, newName: fluxbroker, newTag: 0.4.0}
replicas:
  - {name: fluxbroker-worker, count: 3}
configMapGenerator:
  - name: fluxbroker
    files: [fluxbroker.toml]
patches:
  - path: pod.yaml
    target: {kind: Deployment}
