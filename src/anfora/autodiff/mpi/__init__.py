"""Derivatives of programs that communicate."""
