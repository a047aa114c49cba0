# What every service has. Each service's folder gives these its own name, image and size.
resources: [deployment.yaml, service.yaml, scaling.yaml]
