"""The alternating decision tree."""
