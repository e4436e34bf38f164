# Helm and a Kubernetes control plane, for the tests of the chart.
name: plexus-deploy
channels:
  - conda-forge
dependencies:
  - kubernetes-helm=4.2.0
  - kubernetes-server=1.34.3
  - etcd=3.4.16
