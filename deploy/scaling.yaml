# At least one worker stays on each queue: the workers create the schema, take new crawls and do the maintenance.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: crawler-fetch
spec:
  scaleTargetRef: {name: crawler-fetch}
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: CRAWLER_DATABASE_URL
        query: SELECT backlog FROM crawler_backlog WHERE queue = 'fetch'
        targetQueryValue: "200"  # Hosts for one pod.
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: crawler-parse
spec:
  scaleTargetRef: {name: crawler-parse}
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: CRAWLER_DATABASE_URL
        query: SELECT backlog FROM crawler_backlog WHERE queue = 'parse'
        targetQueryValue: "500"  # Waiting pages for one pod.
