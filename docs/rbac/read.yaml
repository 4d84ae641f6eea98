# For audit, verify, status and snapshot. Bind the ClusterRole on every destination cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: argocd-retrack-read
rules:
  # Kubernetes has no verb for metadata alone, so this covers Secrets too.
  - apiGroups: ['*']
    resources: ['*']
    verbs: [get, list]
