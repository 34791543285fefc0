mod blender;
mod corpus;
mod fbx;
mod obj;
mod pose;
mod tools;
