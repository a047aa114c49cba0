"""The fusion service: lips and sound together."""
