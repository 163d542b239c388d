# @package _global_
vote: majority
