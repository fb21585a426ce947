"""What the adapters share to reach a server: proxies, certificates and the model hub."""
