apiVersion: v2
name: fleet-workgen
description: The objects of the last chart without the pause that a later one must remove or take over
version: 0.1.0
