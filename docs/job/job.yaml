# Runs an approved plan beside Argo CD. Apply ../rbac/migrate.yaml and ../rbac/core.yaml too, and set the image below.
# If Argo CD is not in the namespace argocd, change that name in all three files.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: argocd-retrack
  namespace: argocd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: argocd-retrack-job
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: argocd-retrack-migrate }
subjects:
  - { kind: ServiceAccount, name: argocd-retrack, namespace: argocd }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: argocd-retrack-job
  namespace: argocd
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: argocd-retrack-migrate }
subjects:
  - { kind: ServiceAccount, name: argocd-retrack, namespace: argocd }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: argocd-retrack-job-core
  namespace: argocd
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: argocd-retrack-core }
subjects:
  - { kind: ServiceAccount, name: argocd-retrack, namespace: argocd }
---
# It holds the checkpoint, the record and the plan, which can be larger than the 1 MiB of a ConfigMap.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: argocd-retrack
  namespace: argocd
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 2Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: argocd-retrack
  namespace: argocd
spec:
  # A killed pod's Lease lasts 60 s, and a new pod exits 1 meanwhile. Kubernetes retries after 10, 20 and 40 s, so the
  # first kill can use up three retries.
  backoffLimit: 6
  # A new pod starts only once the old one has ended.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # A drain or a preemption uses up no retry, whatever the exit code.
      - action: Ignore
        onPodConditions:
          - { type: DisruptionTarget, status: 'True' }
      # These need a person.
      - action: FailJob
        onExitCodes: { containerName: run, operator: In, values: [2, 3] }
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
    spec:
      serviceAccountName: argocd-retrack
      restartPolicy: Never
      # On SIGTERM, the run removes its probes, saves its checkpoint and gives up the Lease.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # It waits until you hand it the plan. Meanwhile `kubectl exec` can run any other command of the tool in it.
        - name: plan
          image: &image registry.example/argocd-retrack:0.4.0
          command: [sh, -c]
          args:
            - trap 'exit 143' TERM; echo "Waiting for $PLAN"; until test -e "$PLAN"; do sleep 1; done
          # Both containers share these settings.
          env: &env
            - name: JOB_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            # A replacement pod finds the plan of its Job, and a new Job never starts on an earlier one's.
            - name: PLAN
              value: /state/plan-$(JOB_UID).json
          volumeMounts: &mounts
            - { name: state, mountPath: /state }
            - { name: tmp, mountPath: /tmp }
          resources: &resources
            requests: { cpu: 500m, memory: 1Gi }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: run
          image: *image
          command: [argocd-retrack]
          args: [run, --core, --plan, $(PLAN), --state-dir, /state, --yes]
          env: *env
          volumeMounts: *mounts
          resources: *resources
          securityContext: *restricted
      volumes:
        - name: state
          persistentVolumeClaim: { claimName: argocd-retrack }
        - name: tmp
          emptyDir: {}
