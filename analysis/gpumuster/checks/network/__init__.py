"""Checks that locate a fault of the network: the port, or else the switch or group of nodes."""
