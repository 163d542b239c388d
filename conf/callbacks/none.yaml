# @package _global_
callbacks: null
