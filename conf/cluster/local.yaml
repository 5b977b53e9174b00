# @package _global_
launcher: local
